package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/models"
	"github.com/planner/planner/tasks/system"
)

// readyLimit bounds the wait, after an apply's last change, for the Nodes and the system add-ons.
const readyLimit = 3 * time.Minute

// ErrCannotSeeNodes is what a model's Survey returns if its login lacks the right, and need not have it.
var ErrCannotSeeNodes = errors.New("this login may not see whether its Nodes and its DNS are ready")

// errDrifted ends an apply after which the cluster needs repairs that its plan did not show.
var errDrifted = errors.New("plan again")

// awaitReady returns the outcome of an apply that has made its changes. That says "is ready" only if the cluster has been seen to be.
func (r *run) awaitReady(ctx context.Context, model models.Model) (string, error) {
	if r.CloudOnly {
		return "The cloud's part of " + r.name() + " is in place", nil
	}
	if model.Survey == nil {
		return "The plan is applied to " + r.name(), nil
	}
	survey, err := r.surveyUntilSettled(ctx, model)

	notReady := "plan is applied, but the cluster " + r.name() + " is not ready"
	drifted := survey.Drifted()
	switch {
	case errors.Is(err, ErrCannotSeeNodes):
		return fmt.Sprintf("The plan is applied to %s; %v", r.name(), ErrCannotSeeNodes), nil
	case err != nil:
		return "", fmt.Errorf("the %s: %w", notReady, err)
	case len(drifted) > 0:
		return "", fmt.Errorf("the %s: %s changed meanwhile; %w", notReady, strings.Join(drifted, ", "), errDrifted)
	case len(survey.Problems) > 0:
		r.isNotReady = true
		return "The " + notReady + ": " + describeProblems(survey.Problems), nil
	}
	return "The cluster " + r.name() + " is ready", nil
}

// surveyUntilSettled waits for as long as the cluster has a problem that may pass by itself, and none that needs a repair.
func (r *run) surveyUntilSettled(ctx context.Context, model models.Model) (survey system.Survey, _ error) {
	address := engine.Address("Cluster/" + r.name())
	defer r.emit(Progress{Type: engine.Done, Address: address})

	began := time.Now()
	lastReported := ""
	err := engine.Wait(ctx, "that to pass", readyLimit, func(ctx context.Context) (err error) {
		survey, err = model.Survey(ctx)
		mayPass := slices.ContainsFunc(survey.Problems, func(p system.Problem) bool { return p.Awaited })
		if err != nil || len(survey.Drifted()) > 0 || !mayPass {
			return err
		}
		problems := describeProblems(survey.Problems)
		if problems != lastReported && time.Since(began) > time.Second {
			r.emit(Progress{Type: engine.Waiting, Address: address, Message: "it to be ready: " + problems})
			lastReported = problems
		}
		return engine.Transient(errors.New(problems))
	})
	return survey, err
}

func describeProblems(problems []system.Problem) string {
	texts := make([]string, len(problems))
	for i, problem := range problems {
		texts[i] = problem.Text
	}
	return strings.Join(texts, "; ")
}
