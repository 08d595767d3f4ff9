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

// List implements engine.Kind.
func (KeyPair) List(ctx context.Context, c *Client) ([]keyPairObject, error) {
	found, err := c.ec2().DescribeKeyPairs(ctx, &ec2.DescribeKeyPairsInput{Filters: c.ownedFilter()})
	if err != nil {
		return nil, err
	}
	return Collect(c, found.KeyPairs, nil, func(pair types.KeyPairInfo) (keyPairObject, AllTags) {
		tags := ec2Tags(pair.Tags)
		return keyPairObject{ID: awsapi.IDOf[KeyPair](pair.KeyName), Spec: KeyPair{Fingerprint: engine.Known(tags[fingerprintTag])}}, tags
	})
}

// Create implements engine.Kind.
func (k KeyPair) Create(ctx context.Context, c *Client, request engine.Request) (keyPairObject, error) {
	name, tags := c.Long(request.Name+"-"+request.Token[:8]), c.TagsFor(request.Name, nil)
	tags[fingerprintTag] = k.Fingerprint.Get()
	_, err := c.ec2().ImportKeyPair(ctx, &ec2.ImportKeyPairInput{KeyName: &name, PublicKeyMaterial: []byte(k.PublicKey.Get()), TagSpecifications: tags.on(types.ResourceTypeKeyPair)})
	return CreatedByName(ctx, c, k, request.Name, name, err, "InvalidKeyPair.Duplicate")
}

// Delete implements engine.Kind.
func (KeyPair) Delete(ctx context.Context, c *Client, object keyPairObject) error {
	_, err := c.ec2().DeleteKeyPair(ctx, &ec2.DeleteKeyPairInput{KeyName: new(string(object.ID))})
	return awsapi.UnlessMissing(err)
}
