package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/cli/progress"
	"github.com/planner/planner/models"
	"github.com/planner/planner/tasks/system"
)

// readyLimit bounds the wait, after an apply's last change, for the Nodes and the system add-ons.
const readyLimit = 3 * time.Minute

// errDrifted ends an apply after which the cluster needs repairs that its plan did not show.
var errDrifted = errors.New("plan again")

// awaitReady returns the outcome of an apply that has made its changes. That says "is ready" only if the cluster has been seen to be.
func (c *cluster) awaitReady(ctx context.Context, model models.Model, view progress.View) (string, error) {
	if c.input.CloudOnly {
		return "The cloud's part of " + c.name() + " is in place", nil
	}
	address := engine.Address("Cluster/" + c.name())
	began, told := time.Now(), ""
	var survey system.Survey
	err := engine.Wait(ctx, "that to pass", readyLimit, func(ctx context.Context) (err error) {
		survey, err = model.Survey(ctx)
		isAwaited := func(p system.Problem) bool { return p.Awaited }
		if err != nil || len(survey.Drifted()) > 0 || !slices.ContainsFunc(survey.Problems, isAwaited) {
			return err
		}
		problems := describeProblems(survey.Problems)
		if problems != told && time.Since(began) > time.Second {
			view.Observe(engine.Event{Type: engine.Waiting, Address: address, Message: "it to be ready: " + problems})
			told = problems
		}
		return engine.Transient(errors.New(problems))
	})
	view.Observe(engine.Event{Type: engine.Done, Address: address})

	notReady := "plan is applied, but the cluster " + c.name() + " is not ready"
	switch drifted := survey.Drifted(); {
	case apierrors.IsForbidden(err) && c.Spec.Provider.Existing != nil:
		return "The plan is applied to " + c.name() + "; this login may not see whether its Nodes and its DNS are ready", nil
	case err != nil:
		return "", fmt.Errorf("the %s: %w", notReady, err)
	case len(drifted) > 0:
		return "", fmt.Errorf("the %s: %s changed meanwhile; %w", notReady, strings.Join(drifted, ", "), errDrifted)
	case len(survey.Problems) > 0:
		return "The " + notReady + ": " + describeProblems(survey.Problems), nil
	}
	return "The cluster " + c.name() + " is ready", nil
}

func describeProblems(problems []system.Problem) string {
	texts := make([]string, len(problems))
	for i, problem := range problems {
		texts[i] = problem.Text
	}
	return strings.Join(texts, "; ")
}
