// Package issuer makes the documents by which AWS checks a cluster's service-account tokens.
package issuer

import (
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"path"
	"regexp"
	"strings"

	"github.com/go-jose/go-jose/v4"

	"github.com/planner/planner/internal/providers/aws/awsapi"
)

// The documents' paths under the issuer.
const (
	DiscoveryPath = "/.well-known/openid-configuration"
	KeysPath      = "/openid/v1/jwks"
)

// URL returns a cluster's issuer under a bucket's prefix. It ends in the stem of the cluster's names, so no two clusters share one.
func URL(names awsapi.Names, bucket, prefix string) string {
	server := "s3." + names.Region + "." + awsapi.Domain(names.Region)
	if strings.Contains(bucket, ".") { // S3's certificate does not cover a host with another dot in it
		return "https://" + path.Join(server, bucket, prefix, names.Stem())
	}
	return "https://" + path.Join(bucket+"."+server, prefix, names.Stem())
}

// urlPattern finds the bucket in the host, or else at the start of the path, and then the folder.
var urlPattern = regexp.MustCompile(`^https://(?:([^./]+)\.s3\.[^/]+|s3\.[^/]+/([^/]+))/(.+)$`)

// Locate returns the bucket and the folder that a URL leads to.
func Locate(url string) (bucket, folder string) {
	match := urlPattern.FindStringSubmatch(url)
	if match == nil {
		return "", ""
	}
	return match[1] + match[2], match[3]
}

type discovery struct {
	Issuer     string   `json:"issuer"`
	Keys       string   `json:"jwks_uri"`
	Responses  []string `json:"response_types_supported"`
	Subjects   []string `json:"subject_types_supported"`
	Algorithms []string `json:"id_token_signing_alg_values_supported"`
	Claims     []string `json:"claims_supported"`
}

// Discovery returns the document at DiscoveryPath.
func Discovery(url string) string {
	document := discovery{
		Issuer:     url,
		Keys:       url + KeysPath,
		Responses:  []string{"id_token"},
		Subjects:   []string{"public"},
		Algorithms: []string{string(jose.ES256)},
		Claims:     []string{"sub", "iss"},
	}
	data, _ := json.Marshal(document) // strings always encode
	return string(data)
}

// Keys returns the document at KeysPath, for a bundle of public keys. Each has the ID that the API server gives it.
func Keys(bundle string) (string, error) {
	var set jose.JSONWebKeySet
	for block, rest := pem.Decode([]byte(bundle)); block != nil; block, rest = pem.Decode(rest) {
		key, err := x509.ParsePKIXPublicKey(block.Bytes)
		if err != nil {
			return "", err
		}
		id := sha256.Sum256(block.Bytes)
		set.Keys = append(set.Keys, jose.JSONWebKey{
			Key:       key,
			KeyID:     base64.RawURLEncoding.EncodeToString(id[:]),
			Algorithm: string(jose.ES256),
			Use:       "sig",
		})
	}
	data, err := json.Marshal(set)
	return string(data), err
}
