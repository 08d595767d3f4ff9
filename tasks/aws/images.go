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

// Images pin what each of the spec's images was found to be, so that a newer one changes no plan. A cluster has one.
type Images struct {
	Pinned engine.Value[map[string]Image] `plan:"pinned,update"`
}

// An Image is an AMI.
type Image struct {
	ID         string `json:"id"`
	Arch       string `json:"arch"`
	RootDevice string `json:"rootDevice"`
}

// ImagesName is that of the one task.
const ImagesName = "machines"

const imageRecord store.Record[map[string]Image] = "aws/images"

type imagesObject = engine.Object[Images, struct{}]

// Kind implements engine.Kind.
func (Images) Kind() string { return "aws.Images" }

// PinnedImages returns the stored ones, by their names in the spec.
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
	if !found {
		return nil, err
	}
	return []imagesObject{{ID: ImagesName, Name: ImagesName, Spec: Images{engine.Known(pinned)}}}, nil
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

// imageOwners are the accounts that publishers go by.
var imageOwners = map[string]string{
	"amazon": "amazon", "amazon.com": "amazon", "debian": "136693071363", "redhat": "309956199498", "redhat.com": "309956199498",
	"rocky": "792107900819", "ubuntu": "099720109477",
}

var accountID = regexp.MustCompile(`^\d{12}$`)

// FindImage looks up ami-ID, ssm:PARAMETER, OWNER/NAME, or the name of one of the account's own. Of several it takes the newest.
func FindImage(ctx context.Context, c *Client, name string) (Image, error) {
	in, id := &ec2.DescribeImagesInput{IncludeDeprecated: new(true)}, name
	if parameter, ok := strings.CutPrefix(name, "ssm:"); ok {
		found, err := ssm.NewFromConfig(c.Config).GetParameter(ctx, &ssm.GetParameterInput{Name: &parameter})
		if awsapi.IsMissing(err) {
			return Image{}, fmt.Errorf("there is no SSM parameter %s in %s", parameter, c.Region)
		} else if err != nil {
			return Image{}, err
		}
		id = sdk.ToString(found.Parameter.Value)
	}
	// Always with an owner, or anyone could publish an image under the name.
	switch owner, rest, _ := strings.Cut(id, "/"); {
	case strings.HasPrefix(id, "ami-"):
		in.Filters = []types.Filter{awsapi.Filter("image-id", id)}
	case imageOwners[owner] != "" || accountID.MatchString(owner):
		// Ubuntu's own names start with its owner's.
		in.Owners, in.Filters = []string{cmp.Or(imageOwners[owner], owner)}, []types.Filter{awsapi.Filter("name", rest, id)}
	default:
		in.Owners, in.Filters = []string{"self"}, []types.Filter{awsapi.Filter("name", id)}
	}
	images, err := awsapi.Pages(ctx, c.ec2().DescribeImages, in, &in.NextToken, func(page *ec2.DescribeImagesOutput) ([]types.Image, *string) { return page.Images, page.NextToken })
	if len(images) == 0 {
		return Image{}, cmp.Or(err, fmt.Errorf("there is no image %s in %s; give ami-ID, ssm:PARAMETER or OWNER/NAME", id, c.Region))
	}
	newest := slices.MaxFunc(images, func(a, b types.Image) int {
		return cmp.Or(cmp.Compare(sdk.ToString(a.CreationDate), sdk.ToString(b.CreationDate)), cmp.Compare(*a.ImageId, *b.ImageId))
	})
	return Image{*newest.ImageId, goArch(string(newest.Architecture)), sdk.ToString(newest.RootDeviceName)}, nil
}

func goArch(architecture string) string { return strings.Replace(architecture, "x86_64", "amd64", 1) }
