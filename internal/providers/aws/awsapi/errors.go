package awsapi

import (
	"errors"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/smithy-go"

	"github.com/planner/planner/engine"
)

// Code returns AWS's name for an error, or "" if AWS did not answer.
func Code(err error) string {
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		return api.ErrorCode()
	}
	return ""
}

// Mentions reports whether an error's text has any of the parts. It is for causes that AWS gives no code of their own.
func Mentions(err error, parts ...string) bool {
	return err != nil && slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(err.Error(), part) })
}

// IsMissing reports whether an error says that something does not exist.
func IsMissing(err error) bool {
	code := Code(err)
	switch code {
	case "QueueDoesNotExist", "InvalidPlacementGroup.Unknown":
		return true
	case "ValidationError":
		return Mentions(err, "not found")
	}
	return strings.Contains(code, "NotFound") || strings.Contains(code, "NonExistent") || strings.HasPrefix(code, "NoSuch")
}

// IsRefusal reports whether AWS surely did not act on a request.
func IsRefusal(err error) bool {
	response, answered := errors.AsType[*awshttp.ResponseError](err)
	return Code(err) == "RequestLimitExceeded" || (answered && response.HTTPStatusCode()/100 == 4)
}

// UnlessMissing drops an error that says that something does not exist, as after a delete whose object had gone already.
func UnlessMissing(err error) error {
	if IsMissing(err) {
		return nil
	}
	return err
}

var (
	inUseCodes = []string{
		"DeleteConflict",
		"DependencyViolation",
		"InvalidIPAddress.InUse",
		"InvalidPlacementGroup.InUse",
		"ResourceInUse",
		"ResourceInUseException",
		"ScalingActivityInProgress",
		"VolumeInUse",
	}
	busyCodes = []string{
		"AWS.SimpleQueueService.QueueDeletedRecently",
		"ConcurrentModification",
		"IncorrectState",
		"InvalidState",
		"OpenIdIdpCommunicationError",
		"OperationAborted",
		"QueueDeletedRecently",
		"ResourceContention",
	}
	// lagMessages are how one service says that it has not yet heard of another's new object.
	lagMessages = []string{
		"Amazon EKS Managed Policies",
		"Error in role params",
		"Invalid IAM Instance Profile",
		"are not valid",
		"could not be assumed",
		"does not exist",
		"iamInstanceProfile",
		"invalid principal",
		"is invalid",
		"is not valid",
		"policy must include",
	}
)

// classify marks an error so that the engine knows whether to try again.
func classify(err error) error {
	switch {
	case err == nil:
		return nil
	case slices.Contains(inUseCodes, Code(err)):
		return engine.InUse(err)
	case mayBeLag(err):
		return engine.NotVisible(err)
	case mayPass(err):
		return engine.Transient(err)
	}
	return err
}

// mayBeLag reports whether an error may mean only that a service has not yet heard of a new object.
func mayBeLag(err error) bool {
	switch Code(err) {
	case "InvalidSecurityGroup", "InvalidSubnet":
		return true
	case "ValidationError", "InvalidParameterException":
		return IsMissing(err) || Mentions(err, lagMessages...)
	}
	return IsMissing(err)
}

// mayPass reports whether the same request may succeed later.
func mayPass(err error) bool {
	// There are no credentials. The SDK's search for them ends in a network error, which would count as passing.
	if Mentions(err, "get identity: ") {
		return false
	}
	return slices.Contains(busyCodes, Code(err)) || retry.IsErrorRetryables(retry.DefaultRetryables).IsErrorRetryable(err).Bool()
}
