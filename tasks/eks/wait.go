package eks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	ekssdk "github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/providers/aws/awsapi"
	"github.com/planner/planner/tasks/aws"
)

// waitLimit bounds a wait for EKS, which replaces a large group's nodes one at a time.
const waitLimit = 3 * time.Hour

// A reader reads one object by its ID.
type reader[R, O any] func(ctx context.Context, c *aws.Client, id string) (engine.Object[R, O], aws.AllTags, error)

// awaitIdle returns an object once EKS has stopped working on it.
func awaitIdle[R any, O hasStatus](ctx context.Context, c *aws.Client, read reader[R, O], id engine.ID[R]) (engine.Object[R, O], error) {
	var object engine.Object[R, O]
	report := issueReporter()
	err := engine.Wait(ctx, "EKS to finish", object.Out.limit(), func(ctx context.Context) (err error) {
		object, _, err = read(ctx, c, string(id))
		if err != nil {
			return err
		}
		now := object.Out.reported()
		if now.failure != "" {
			return now.withIssues("EKS reports: " + now.failure)
		}
		if now.state != "" && now.state != updateFailed {
			return engine.Transient(report(ctx, now))
		}
		return nil
	})
	return object, err
}

// retryWhileBusy repeats a request for as long as EKS is busy with another, since it runs one at a time.
func retryWhileBusy(ctx context.Context, request func(context.Context) error) error {
	if err := request(ctx); awsapi.Code(err) != inUseCode {
		return err
	}
	return engine.Wait(ctx, "EKS to finish its other work", waitLimit, func(ctx context.Context) error {
		err := request(ctx)
		if awsapi.Code(err) == inUseCode {
			return engine.Transient(err)
		}
		return err
	})
}

// An updateRequest asks EKS to start an update.
type updateRequest func(context.Context) (*types.Update, error)

// runUpdate starts an update and waits for it. subject names the node group or the add-on, and is empty for the cluster itself.
func runUpdate(ctx context.Context, c *aws.Client, subject ekssdk.DescribeUpdateInput, start updateRequest) error {
	subject.Name = &c.Cluster
	err := retryWhileBusy(ctx, func(ctx context.Context) error {
		update, err := start(ctx)
		subject.UpdateId = awsapi.OrZero(update).Id
		return err
	})
	if err != nil {
		return err
	}
	limit := waitLimit
	if subject.AddonName != nil {
		limit = addonLimit
	}
	report := issueReporter()
	return engine.Wait(ctx, "EKS to finish the update", limit, func(ctx context.Context) error {
		found, err := api(c).DescribeUpdate(ctx, &subject)
		if err != nil {
			return err
		}
		result := updateResult(awsapi.OrZero(found.Update))
		if result == nil || subject.AddonName == nil {
			return result
		}
		// An update does not say what holds it up, and its add-on does.
		addon, _, err := readAddon(ctx, c, *subject.AddonName)
		if err != nil || len(addon.Out.issues) == 0 {
			return cmp.Or(err, result)
		}
		return fmt.Errorf("%w; %s", result, report(ctx, addon.Out.status).Error())
	})
}

// updateResult returns nil for an update that has succeeded, and a transient error for one that is in progress.
func updateResult(update types.Update) error {
	switch update.Status {
	case types.UpdateStatusSuccessful:
		return nil
	case types.UpdateStatusInProgress:
		return engine.Transient(fmt.Errorf("its %s is in progress", update.Type))
	}
	causes := []string{fmt.Sprintf("EKS reports its %s as %s", update.Type, strings.ToLower(string(update.Status)))}
	for _, detail := range update.Errors {
		causes = append(causes, fmt.Sprintf("%s: %s %s", detail.ErrorCode, sdk.ToString(detail.ErrorMessage), detail.ResourceIds))
	}
	return errors.New(strings.Join(causes, "; "))
}

// deleteAndWait asks EKS to delete an object, unless it is doing so already, and waits until the object is gone.
func deleteAndWait[R any, O hasStatus](
	ctx context.Context, c *aws.Client, read reader[R, O], object engine.Object[R, O], request func(context.Context) error,
) error {
	if object.Out.reported().failure != deleting {
		if err := retryWhileBusy(ctx, request); err != nil {
			return awsapi.UnlessMissing(err)
		}
	}
	return engine.Wait(ctx, "EKS to delete it", object.Out.limit(), func(ctx context.Context) error {
		left, _, err := read(ctx, c, string(object.ID))
		if err != nil {
			return awsapi.UnlessMissing(err)
		}
		now := left.Out.reported()
		if now.failure == deleteFailed {
			return now.withIssues("EKS could not delete it")
		}
		return engine.Transient(errors.New("it is " + cmp.Or(now.failure, now.state, "still there")))
	})
}
