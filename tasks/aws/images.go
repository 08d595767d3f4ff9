package aws

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/ssm"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/providers/aws/awsapi"
	"github.com/planner/planner/internal/state/store"
)

// Images pin what each of the spec's images was found to be, so that a newer one changes no plan. A cluster has one such task.
type Images struct {
	Pinned engine.Value[map[string]Image] `plan:"pinned,update"`
	// Requested has each group's image as the spec names it, which is all that an offline plan can show.
	Requested map[string]string `plan:"requested,writeonly"`
}

// An Image is an AMI.
type Image struct {
	ID         string `json:"id"`
	Arch       string `json:"arch"`
	RootDevice string `json:"rootDevice"`
}

// ImagesName is the name of a cluster's Images task.
const ImagesName = "machines"

const imageRecord store.Record[map[string]Image] = "aws/images"

type imagesObject = engine.Object[Images, struct{}]

// Kind implements engine.Kind.
func (Images) Kind() string { return "aws.Images" }

// PinnedImages returns the images in the store, by their names in the spec.
func PinnedImages(ctx context.Context, c *Client) (map[string]Image, error) {
	pinned, _, err := imageRecord.Read(ctx, c.Store)
	return pinned, err
}

// List implements engine.Kind.
func (Images) List(ctx context.Context, c *Client) ([]imagesObject, error) {
	if c.Store == nil {
		return nil, nil
	}
	pinned, found, err := imageRecord.Read(ctx, c.Store)
	if err != nil || !found {
		return nil, err
	}
	return []imagesObject{{ID: ImagesName, Name: ImagesName, Spec: Images{Pinned: engine.Known(pinned)}}}, nil
}

// Create implements engine.Kind.
func (i Images) Create(ctx context.Context, c *Client, _ engine.Request) (imagesObject, error) {
	return i.Update(ctx, c, imagesObject{})
}

// Update implements engine.Updater.
func (i Images) Update(ctx context.Context, c *Client, _ imagesObject) (imagesObject, error) {
	return imagesObject{ID: ImagesName, Name: ImagesName, Spec: i}, imageRecord.Write(ctx, c.Store, i.Pinned.Get())
}

// Delete implements engine.Kind.
func (Images) Delete(ctx context.Context, c *Client, _ imagesObject) error {
	return imageRecord.Delete(ctx, c.Store)
}

// FindImage looks up ami-ID, ssm:PARAMETER, OWNER/NAME, or the name of one of the account's own. Of several it takes the newest.
func FindImage(ctx context.Context, c *Client, name string) (Image, error) {
	name, err := c.resolveParameter(ctx, name)
	if err != nil {
		return Image{}, err
	}
	owners, filter := imageQuery(name)
	in := &ec2.DescribeImagesInput{Owners: owners, Filters: []types.Filter{filter}, IncludeDeprecated: new(true)}
	images, err := awsapi.Pages(ctx, c.ec2().DescribeImages, in, &in.NextToken,
		func(page *ec2.DescribeImagesOutput) ([]types.Image, *string) { return page.Images, page.NextToken })
	if err != nil {
		return Image{}, err
	}
	if len(images) == 0 {
		return Image{}, fmt.Errorf("there is no image %s in %s; give ami-ID, ssm:PARAMETER or OWNER/NAME", name, c.Region)
	}
	newest := slices.MaxFunc(images, func(a, b types.Image) int {
		return cmp.Or(cmp.Compare(sdk.ToString(a.CreationDate), sdk.ToString(b.CreationDate)), cmp.Compare(*a.ImageId, *b.ImageId))
	})
	return Image{ID: *newest.ImageId, Arch: goArch(string(newest.Architecture)), RootDevice: sdk.ToString(newest.RootDeviceName)}, nil
}

// resolveParameter returns the value of ssm:PARAMETER, and any other name as it is.
func (c *Client) resolveParameter(ctx context.Context, name string) (string, error) {
	parameter, isParameter := strings.CutPrefix(name, "ssm:")
	if !isParameter {
		return name, nil
	}
	found, err := ssm.NewFromConfig(c.Config).GetParameter(ctx, &ssm.GetParameterInput{Name: &parameter})
	if awsapi.IsMissing(err) {
		return "", fmt.Errorf("there is no SSM parameter %s in %s", parameter, c.Region)
	}
	if err != nil {
		return "", err
	}
	return sdk.ToString(found.Parameter.Value), nil
}

// imageOwners are the accounts of the publishers that a spec can name.
var imageOwners = map[string]string{
	"amazon":     "amazon",
	"amazon.com": "amazon",
	"debian":     "136693071363",
	"redhat":     "309956199498",
	"redhat.com": "309956199498",
	"rocky":      "792107900819",
	"ubuntu":     "099720109477",
}

var accountID = regexp.MustCompile(`^\d{12}$`)

// imageQuery returns how to find an image. A search by name always has an owner, since anyone can publish an image under any name.
func imageQuery(name string) (owners []string, _ types.Filter) {
	if strings.HasPrefix(name, "ami-") {
		return nil, awsapi.Filter("image-id", name)
	}
	owner, rest, _ := strings.Cut(name, "/")
	if imageOwners[owner] == "" && !accountID.MatchString(owner) {
		return []string{"self"}, awsapi.Filter("name", name)
	}
	// The whole name is tried too, since Ubuntu's own names start with "ubuntu/".
	return []string{cmp.Or(imageOwners[owner], owner)}, awsapi.Filter("name", rest, name)
}

func goArch(architecture string) string { return strings.Replace(architecture, "x86_64", "amd64", 1) }
