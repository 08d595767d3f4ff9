package store

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"path"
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
func ParseURL(text string) (Address, error) {
	if strings.Contains(text, "@") {
		return Address{}, errors.New("a store's URL appears in plans, so it cannot hold a login; use the AWS SDK's variables or profiles")
	}
	parsed, err := url.Parse(text)
	if err != nil || parsed.Scheme != "s3" || parsed.Fragment != "" {
		return Address{}, fmt.Errorf("%q is neither a folder nor s3://BUCKET/PREFIX", text)
	}
	if !bucketPattern.MatchString(parsed.Host) {
		return Address{}, fmt.Errorf("%q cannot name a bucket; for another service than AWS, add ?endpoint=URL", parsed.Host)
	}
	a := Address{Bucket: parsed.Host, Prefix: strings.Trim(parsed.Path, "/")}
	if a.Prefix == "." || (a.Prefix != "" && !fs.ValidPath(a.Prefix)) {
		return a, fmt.Errorf("the prefix %q has an empty part, or a . or ..; remove it", a.Prefix)
	}
	err = a.readOptions(parsed.RawQuery)
	return a, err
}

const optionsHelp = "region=NAME, endpoint=https://HOST, encryption=none|AES256|aws:kms, and kmsKey=ID with encryption=aws:kms"

func (a *Address) readOptions(query string) error {
	options, err := url.ParseQuery(query)
	for _, name := range slices.Sorted(maps.Keys(options)) {
		value := options.Get(name)
		switch {
		case name == "region":
			a.Region = value
		case name == "endpoint" && (strings.HasPrefix(value, "https://") || strings.HasPrefix(value, "http://")):
			a.Endpoint = value
		case name == "encryption" && slices.Contains([]string{"none", "AES256", "aws:kms"}, value):
			a.Encryption = types.ServerSideEncryption(value)
		case name == "kmsKey" && options.Get("encryption") == "aws:kms":
			a.KMSKey = value
		default:
			return fmt.Errorf("the store's option %q is unknown, or has a wrong value; it takes %s", name, optionsHelp)
		}
	}
	return err
}

// String returns the URL that ParseURL reads.
func (a Address) String() string {
	options := url.Values{}
	set := func(name, value string) {
		if value != "" {
			options.Set(name, value)
		}
	}
	set("region", a.Region)
	set("endpoint", a.Endpoint)
	set("encryption", string(a.Encryption))
	set("kmsKey", a.KMSKey)
	text := url.URL{Scheme: "s3", Host: a.Bucket, Path: path.Join("/", a.Prefix), RawQuery: options.Encode()}
	return text.String()
}
