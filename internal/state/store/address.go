package store

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/s3/types"
)

// An Address is a parsed s3:// URL.
type Address struct {
	Bucket, Prefix string
	// Region and Endpoint, if set, override the AWS SDK's own settings.
	Region, Endpoint string
	// Encryption and KMSKey, if set, are asked for with each write, in place of the bucket's default.
	Encryption types.ServerSideEncryption
	KMSKey     string
}

// RegionalServer returns the URL of S3 in the address's region, for a client that has no SDK to work it out.
func (a Address) RegionalServer() string {
	server := "https://s3." + a.Region + ".amazonaws.com"
	if strings.HasPrefix(a.Region, "cn-") {
		return server + ".cn"
	}
	return server
}

// noEncryption accepts a service that does not encrypt what it stores.
const noEncryption types.ServerSideEncryption = "none"

var bucketPattern = regexp.MustCompile(`^[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]$`)

// ParseURL reads s3://BUCKET[/PREFIX][?OPTIONS].
func ParseURL(text string) (a Address, err error) {
	parsed, err := url.Parse(text)
	switch {
	case strings.Contains(text, "@"):
		return a, errors.New("a store's URL appears in plans, so it cannot hold a login; use the AWS SDK's variables or profiles")
	case err != nil || parsed.Scheme != "s3" || parsed.Fragment != "":
		return a, fmt.Errorf("%q is neither a folder nor s3://BUCKET/PREFIX", text)
	case !bucketPattern.MatchString(parsed.Host):
		return a, fmt.Errorf("%q cannot name a bucket; for another service than AWS, add ?endpoint=URL", parsed.Host)
	}
	a.Bucket, a.Prefix = parsed.Host, strings.Trim(parsed.Path, "/")
	if a.Prefix == "." || (a.Prefix != "" && !fs.ValidPath(a.Prefix)) {
		return a, fmt.Errorf("the prefix %q has an empty part, or a . or ..; remove it", a.Prefix)
	}
	options, err := url.ParseQuery(parsed.RawQuery)
	for _, name := range slices.Sorted(maps.Keys(options)) {
		switch value := options.Get(name); {
		case name == "region":
			a.Region = value
		case name == "endpoint" && (strings.HasPrefix(value, "https://") || strings.HasPrefix(value, "http://")):
			a.Endpoint = value
		case name == "encryption" && slices.Contains([]string{"none", "AES256", "aws:kms"}, value):
			a.Encryption = types.ServerSideEncryption(value)
		case name == "kmsKey" && options.Get("encryption") == "aws:kms":
			a.KMSKey = value
		default:
			return a, fmt.Errorf("the store's option %q is unknown, or has a wrong value; it takes region=NAME, endpoint=https://HOST, encryption=none|AES256|aws:kms, and with the last kmsKey=ID", name)
		}
	}
	return a, err
}
