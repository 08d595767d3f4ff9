package eks

import (
	"errors"
	"strings"

	sdk "github.com/aws/aws-sdk-go-v2/aws"

	"github.com/planner/planner/engine"
)

// A status is what EKS reports of a cluster, a node group or an add-on, apart from its settings.
type status struct {
	arn string
	// state is what EKS is still doing, or updateFailed. failure is what only a new object mends. A usable object has neither.
	state, failure string
	// issues are what EKS has found wrong with the object.
	issues []string
}

const (
	// updateFailed is the one state that does not pass by itself. Another update clears it.
	updateFailed = "update failed"
	deleting     = "deleting"
	deleteFailed = "delete failed"
)

// statusOf reads the status codes that EKS's resources have in common. A degraded resource still takes updates.
func statusOf[Code ~string](arn *string, code Code) status {
	s := status{arn: sdk.ToString(arn)}
	switch text := strings.ReplaceAll(strings.ToLower(string(code)), "_", " "); text {
	case "active", "degraded":
	case "creating", "pending", "updating", updateFailed:
		s.state = text
	default:
		s.failure = text
	}
	return s
}

// unfinished has a plan show what EKS is still doing, or has failed to do.
func (s status) unfinished() []engine.Work {
	switch {
	case s.failure != "":
		return []engine.Work{engine.NeedsReplacement("failure", s.failure)}
	case s.state != "":
		return []engine.Work{engine.NeedsUpdate("state", s.state)}
	}
	return nil
}

// withIssues returns an error that gives a summary and then the issues.
func (s status) withIssues(summary string) error {
	return errors.New(strings.Join(append([]string{summary}, s.issues...), "; "))
}

// hasStatus is met by the outputs that embed a status.
type hasStatus interface{ reported() status }

func (s status) reported() status { return s }
