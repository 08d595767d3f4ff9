package eks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/providers/aws/awsapi"
	"github.com/planner/planner/tasks/aws"
)

// eksLimit bounds a wait for EKS, which replaces a large group's nodes one at a time.
const eksLimit = 3 * time.Hour

// Progress is never asked for. It has a plan show what EKS is still doing, or has failed to do.
type Progress struct {
	// State is one that passes.
	State string `plan:"state,update"`
	// Failure is one that only a new object mends.
	Failure string `plan:"failure,replace"`
}

const deleting = "deleting"

// progressOf reads the statuses that EKS's resources have in common. A degraded one still takes updates.
func progressOf[Status ~string](status Status) Progress {
	switch text := strings.ReplaceAll(strings.ToLower(string(status)), "_", " "); text {
	case "active", "degraded":
		return Progress{}
	case "creating", "pending", "updating", updateFailed:
		return Progress{State: text}
	default:
		return Progress{Failure: text}
	}
}

// updateFailed passes only with another update.
const updateFailed = "update failed"

// settled returns an object once EKS has stopped working on it. read also returns what EKS has found wrong with it.
func settled[Object any](ctx context.Context, read func(context.Context) (Object, Progress, []string, error)) (object Object, _ error) {
	err := engine.Wait(ctx, "EKS to finish", eksLimit, func(ctx context.Context) (err error) {
		var progress Progress
		var issues []string
		switch object, progress, issues, err = read(ctx); {
		case err != nil:
			return err
		case progress.Failure != "":
			return errors.New(strings.Join(append([]string{"EKS reports: " + progress.Failure}, issues...), "; "))
		case progress.State != "" && progress.State != updateFailed:
			return engine.Transient(errors.New("it is " + progress.State))
		}
		return nil
	})
	return object, err
}

// whenFree repeats a request for as long as EKS is busy with another, since it runs one at a time.
func whenFree(ctx context.Context, request func(context.Context) error) error {
	isBusy := func(err error) bool { return awsapi.Code(err) == "ResourceInUseException" }
	if err := request(ctx); !isBusy(err) {
		return err
	}
	return engine.Wait(ctx, "EKS to finish its other work", eksLimit, func(ctx context.Context) error {
		err := request(ctx)
		if isBusy(err) {
			return engine.Transient(err)
		}
		return err
	})
}

// updateEKS starts an update and waits for it. subject names the node group or the add-on, if it is one's.
func updateEKS(ctx context.Context, c *aws.Client, subject eks.DescribeUpdateInput, start func(context.Context) (*types.Update, error)) error {
	err := whenFree(ctx, func(ctx context.Context) error {
		update, err := start(ctx)
		subject.Name, subject.UpdateId = &c.Cluster, awsapi.OrZero(update).Id
		return err
	})
	if err != nil {
		return err
	}
	return engine.Wait(ctx, "EKS to finish the update", eksLimit, func(ctx context.Context) error {
		found, err := service(c).DescribeUpdate(ctx, &subject)
		switch update := awsapi.OrZero(awsapi.OrZero(found).Update); {
		case err != nil || update.Status == types.UpdateStatusSuccessful:
			return err
		case update.Status == types.UpdateStatusInProgress:
			return engine.Transient(fmt.Errorf("its %s is in progress", update.Type))
		default:
			causes := []string{fmt.Sprintf("EKS reports its %s as %s", update.Type, strings.ToLower(string(update.Status)))}
			for _, detail := range update.Errors {
				causes = append(causes, fmt.Sprintf("%s: %s %s", detail.ErrorCode, sdk.ToString(detail.ErrorMessage), detail.ResourceIds))
			}
			return errors.New(strings.Join(causes, "; "))
		}
	})
}

// removeEKS deletes an object, unless EKS is doing so already, and waits until it is gone.
func removeEKS[Object any](ctx context.Context, progress Progress, remove func(context.Context) error, read func(context.Context) (Object, Progress, []string, error)) error {
	if progress.Failure != deleting {
		if err := whenFree(ctx, remove); err != nil {
			return awsapi.UnlessMissing(err)
		}
	}
	return engine.Wait(ctx, "EKS to delete it", eksLimit, func(ctx context.Context) error {
		_, progress, issues, err := read(ctx)
		if err != nil {
			return awsapi.UnlessMissing(err)
		} else if progress.Failure == "delete failed" {
			return errors.New(strings.Join(append([]string{"EKS could not delete it"}, issues...), "; "))
		}
		return engine.Transient(errors.New("it is " + cmp.Or(progress.Failure, progress.State, "still there")))
	})
}

func tagEKS(ctx context.Context, c *aws.Client, arn string, tags aws.AllTags) error {
	_, err := service(c).TagResource(ctx, &eks.TagResourceInput{ResourceArn: &arn, Tags: tags})
	return err
}

func retagEKS(ctx context.Context, c *aws.Client, arn, name string, current, wanted aws.Tags) error {
	return c.Retag(name, current, wanted, func(keys []string) error {
		_, err := service(c).UntagResource(ctx, &eks.UntagResourceInput{ResourceArn: &arn, TagKeys: keys})
		return err
	}, func(tags aws.AllTags) error { return tagEKS(ctx, c, arn, tags) })
}

// listInCluster returns the objects of a kind that lives in the cluster. EKS lists only their names, so each is then read.
func listInCluster[R, O any](
	ctx context.Context, c *aws.Client, list func() ([]string, error), read func(name string) (engine.Object[R, O], aws.AllTags, error),
) ([]engine.Object[R, O], error) {
	cluster, err := describeEKS(ctx, c)
	if cluster == nil || !isServing(cluster) {
		return nil, err
	}
	type item struct {
		object engine.Object[R, O]
		tags   aws.AllTags
	}
	var items []item
	names, err := list()
	for _, name := range names {
		if object, tags, err := read(name); err == nil {
			object.Uses = append(object.Uses, engine.ID[Cluster](c.Cluster))
			items = append(items, item{object, tags})
		} else if !awsapi.IsMissing(err) {
			return nil, err
		}
	}
	return aws.Collect(c, items, err, func(i item) (engine.Object[R, O], aws.AllTags) { return i.object, i.tags })
}

func isServing(cluster *types.Cluster) bool {
	return slices.Contains([]types.ClusterStatus{types.ClusterStatusActive, types.ClusterStatusUpdating}, cluster.Status)
}
