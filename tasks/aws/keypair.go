package aws

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/providers/aws/awsapi"
)

// A KeyPair is a public key that machines take for SSH. Its ID is its name in EC2.
type KeyPair struct {
	PublicKey engine.Value[string] `plan:"publicKey,writeonly,detail"`
	// Fingerprint is the key's, as ssh-keygen shows it. It is kept in a tag, since EC2's own differs by the type of key.
	Fingerprint engine.Value[string] `plan:"fingerprint,replace"`
}

const fingerprintTag = "planner/fingerprint"

type keyPairObject = engine.Object[KeyPair, struct{}]

// Kind implements engine.Kind.
func (KeyPair) Kind() string { return "aws.KeyPair" }

func (c *Client) keyPairs(ctx context.Context, filters ...types.Filter) ([]types.KeyPairInfo, error) {
	found, err := c.ec2().DescribeKeyPairs(ctx, &ec2.DescribeKeyPairsInput{Filters: filters})
	return awsapi.OrZero(found).KeyPairs, err
}

// HasKeyPair reports whether the region has a key pair of a name.
func HasKeyPair(ctx context.Context, c *Client, name string) (bool, error) {
	found, err := c.keyPairs(ctx, awsapi.Filter("key-name", name))
	return len(found) > 0, err
}

// List implements engine.Kind.
func (KeyPair) List(ctx context.Context, c *Client) ([]keyPairObject, error) {
	pairs, err := c.keyPairs(ctx, c.ownedFilter())
	return Collect(c, pairs, err, func(pair types.KeyPairInfo) (keyPairObject, AllTags) {
		tags := ec2Tags(pair.Tags)
		return keyPairObject{ID: awsapi.IDOf[KeyPair](pair.KeyName), Spec: KeyPair{Fingerprint: engine.Known(tags[fingerprintTag])}}, tags
	})
}

// Create puts the token in the name, so that a new key can exist beside the one that it replaces.
func (k KeyPair) Create(ctx context.Context, c *Client, request engine.Request) (keyPairObject, error) {
	name := c.Long(request.Name + "-" + request.Token[:8])
	tags := c.TagsFor(request.Name, nil)
	tags[fingerprintTag] = k.Fingerprint.Get()
	_, err := c.ec2().ImportKeyPair(ctx, &ec2.ImportKeyPairInput{
		KeyName:           &name,
		PublicKeyMaterial: []byte(k.PublicKey.Get()),
		TagSpecifications: tags.on(types.ResourceTypeKeyPair),
	})
	return CreatedByName(ctx, c, k, request.Name, name, err, "InvalidKeyPair.Duplicate")
}

// Delete implements engine.Kind.
func (KeyPair) Delete(ctx context.Context, c *Client, object keyPairObject) error {
	_, err := c.ec2().DeleteKeyPair(ctx, &ec2.DeleteKeyPairInput{KeyName: new(string(object.ID))})
	return awsapi.UnlessMissing(err)
}
