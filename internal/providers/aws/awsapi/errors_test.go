package awsapi

import (
	"errors"
	"fmt"
	"net"
	"testing"

	"github.com/aws/smithy-go"

	"github.com/planner/planner/engine"
)

func TestErrorsAreMarkedForTheEngine(t *testing.T) {
	answer := func(code, message string) error {
		return fmt.Errorf("operation error: %w", &smithy.GenericAPIError{Code: code, Message: message})
	}
	permanent := func(err error) error { return err }
	refused := &net.OpError{Op: "dial", Err: errors.New("connection refused")}
	for _, test := range []struct {
		err     error
		mark    func(error) error
		missing bool
	}{
		{nil, permanent, false},
		{answer("AccessDenied", "the role does not exist, or you may not see it"), permanent, false},
		{answer("ValidationError", "MinSize is greater than MaxSize"), permanent, false},
		{fmt.Errorf("get identity: %w", refused), permanent, false},
		{answer("DependencyViolation", ""), engine.InUse, false},
		{answer("InvalidVpcID.NotFound", ""), engine.NotVisible, true},
		{answer("NoSuchEntity", ""), engine.NotVisible, true},
		{answer("AWS.SimpleQueueService.NonExistentQueue", ""), engine.NotVisible, true},
		{answer("InvalidPlacementGroup.Unknown", ""), engine.NotVisible, true},
		{answer("ValidationError", "AutoScalingGroup name not found"), engine.NotVisible, true},
		{answer("ValidationError", "Invalid IAM Instance Profile name"), engine.NotVisible, false},
		{answer("InvalidParameterException", "The role could not be assumed"), engine.NotVisible, false},
		{answer("InvalidSubnet", ""), engine.NotVisible, false},
		{answer("Throttling", ""), engine.Transient, false},
		{answer("IncorrectState", ""), engine.Transient, false},
		{refused, engine.Transient, false},
	} {
		if got, want := classify(test.err), test.mark(test.err); got != want { //nolint:errorlint // The mark itself is compared.
			t.Errorf("%v is marked as %#v, want %#v", test.err, got, want)
		}
		if got := IsMissing(test.err); got != test.missing {
			t.Errorf("IsMissing(%v) = %t", test.err, got)
		}
	}
}
