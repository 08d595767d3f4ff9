package objects

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/planner/planner/internal/kube/kubeapi"
)

// IsMalformed reports whether an error is about the object alone: it breaks its kind's schema or rules, and not a policy.
func IsMalformed(err error) bool {
	if err == nil {
		return false
	}
	message := err.Error()
	if strings.Contains(message, "ValidatingAdmissionPolicy") || strings.Contains(message, "admission webhook") {
		return false
	}
	return apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || strings.Contains(message, "failed to create typed patch object")
}

// IsMissingNamespace reports whether a write failed because its object's namespace does not exist.
func IsMissingNamespace(err error) bool {
	return apierrors.IsNotFound(err) && strings.HasPrefix(err.Error(), "namespaces ")
}

// PassesByItself reports whether a write failed for a reason that may be gone a moment later.
// A new namespace lacks its default account at first, and the repair of a webhook that is down may be in the same plan.
func PassesByItself(err error) bool {
	if err == nil {
		return false
	}
	lacksAccount := apierrors.IsForbidden(err) && strings.Contains(err.Error(), `serviceaccount "default" not found`)
	return lacksAccount || (strings.Contains(err.Error(), "failed calling webhook") && !kubeapi.IsRefusal(err))
}

// longValue is a whole template, as the server quotes one.
var longValue = regexp.MustCompile(`Invalid value: (\{|core\.).{200,}\}`)

// WithRemedy adds what to do about a dry run that has failed. exists says that it was of a change to a live object.
func WithRemedy(err error, exists bool) error {
	switch {
	case apierrors.IsInvalid(err):
		message := longValue.ReplaceAllString(err.Error(), "Invalid value")
		if exists && IsImmutable(err) {
			message += "; to change that field, give the object a new name, or delete it with kubectl first"
		}
		return errors.New(message)
	case errors.Is(err, ErrNoKind):
		return fmt.Errorf("%w; check its spelling, or add its CustomResourceDefinition or add-on to the input", err)
	case IsMissingNamespace(err):
		return errors.New(err.Error() + "; add the Namespace to the input") // It is a new error, so that it is not retried.
	}
	return err
}

var immutable = regexp.MustCompile(
	`immutable|updates to (statefulset spec|parameters)|updates may not change|cannot change|may not change once set`)

// IsImmutable reports whether the server refuses a change because a field cannot be changed.
func IsImmutable(err error) bool {
	return apierrors.IsInvalid(err) && immutable.MatchString(err.Error())
}
