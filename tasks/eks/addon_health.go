package eks

import (
	"context"
	"strings"
	"time"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/tasks/aws"
)

const (
	// addonLimit bounds EKS's work on an add-on. EKS itself takes a quarter of an hour to give up on one whose pods do not start.
	addonLimit = 20 * time.Minute
	// healthLimit bounds the wait for a degraded add-on that charts need.
	healthLimit = 10 * time.Minute
)

// An AddonHealth is what EKS reports of an add-on.
type AddonHealth struct {
	Name, Version string
	// State is EKS's status in lower case, such as active or degraded.
	State  string
	Issues []string
}

// FindAddonHealth returns the health of each of the cluster's add-ons that planner installed.
func FindAddonHealth(ctx context.Context, c *aws.Client) ([]AddonHealth, error) {
	addons, err := Addon{}.List(ctx, c)
	var all []AddonHealth
	for _, addon := range addons {
		all = append(all, AddonHealth{Name: addon.Name, Version: addon.Spec.Version.Get(), State: addon.Out.text, Issues: addon.Out.issues})
	}
	return all, err
}

// Problem says what is wrong with the add-on, and is empty if it is healthy.
func (h AddonHealth) Problem() string {
	if h.State == active {
		return ""
	}
	return strings.Join(append([]string{"the add-on " + h.Name + " is " + h.State}, h.Issues...), "; ")
}

// AwaitHealthy waits until EKS no longer reports an add-on as degraded.
func AwaitHealthy(ctx context.Context, c *aws.Client, name string) error {
	report := issueReporter()
	return engine.Wait(ctx, "the add-on "+name+" to be healthy", healthLimit, func(ctx context.Context) error {
		addon, _, err := readAddon(ctx, c, name)
		if err != nil || addon.Out.text != degraded {
			return err
		}
		return engine.Transient(report(ctx, addon.Out.status))
	})
}
