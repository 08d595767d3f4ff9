package awsapi

import (
	"errors"
	"slices"
	"strings"

	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"

	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/smithy-go"

	"github.com/planner/planner/engine"
)

// Code returns AWS's name for an error, or "" if it did not answer.
func Code(err error) string {
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		return api.ErrorCode()
	}
	return ""
}

// IsMissing reports whether an error says that something does not exist.
func IsMissing(err error) bool {
	code := Code(err)
	return strings.Contains(code, "NotFound") || strings.HasPrefix(code, "NoSuch") || strings.Contains(code, "NonExistent") || code == "QueueDoesNotExist" || code == "InvalidPlacementGroup.Unknown" ||
		(code == "ValidationError" && strings.Contains(err.Error(), "not found"))
}

// IsRefusal reports whether AWS surely did not act on a request.
func IsRefusal(err error) bool {
	response, answered := errors.AsType[*awshttp.ResponseError](err)
	return Code(err) == "RequestLimitExceeded" || (answered && response.HTTPStatusCode()/100 == 4)
}

// UnlessMissing is for a delete, whose object may have gone already.
func UnlessMissing(err error) error {
	if IsMissing(err) {
		return nil
	}
	return err
}

var (
	inUseCodes = []string{"DependencyViolation", "DeleteConflict", "ResourceInUse", "ResourceInUseException", "InvalidPlacementGroup.InUse", "VolumeInUse", "InvalidIPAddress.InUse", "ScalingActivityInProgress"}
	busyCodes  = []string{
		"ConcurrentModification", "ResourceContention", "IncorrectState", "InvalidState", "OperationAborted", "OpenIdIdpCommunicationError",
		"QueueDeletedRecently", "AWS.SimpleQueueService.QueueDeletedRecently",
	}
	// lagMessages are how one service says that it has not yet heard of another's new object.
	lagMessages = []string{
		"Invalid IAM Instance Profile", "iamInstanceProfile", "does not exist", "are not valid", "is not valid", "is invalid", "could not be assumed", "invalid principal",
		"Error in role params", "Amazon EKS Managed Policies", "policy must include",
	}
)

func classify(err error) error {
	switch code := Code(err); {
	case err == nil:
		return nil
	case slices.Contains(inUseCodes, code):
		return engine.InUse(err)
	case IsMissing(err), code == "InvalidSecurityGroup", code == "InvalidSubnet",
		(code == "ValidationError" || code == "InvalidParameterException") && slices.ContainsFunc(lagMessages, func(part string) bool { return strings.Contains(err.Error(), part) }):
		return engine.NotVisible(err)
	case strings.Contains(err.Error(), "get identity: "): // there are no credentials
		return err
	case slices.Contains(busyCodes, code), retry.IsErrorRetryables(retry.DefaultRetryables).IsErrorRetryable(err).Bool():
		return engine.Transient(err)
	}
	return err
}
