package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/planner/planner/internal/fleet"
)

func (a *app) fleetCommand() *cobra.Command {
	return parentCommand("fleet", "Plan, apply and show all the clusters under a folder",
		a.fleetPlanCommand(), a.fleetApplyCommand(), a.fleetStatusCommand())
}

// A fleetInput is what the flags say about which clusters to open, and how.
type fleetInput struct {
	input
	selectors   []string
	bases       []string
	concurrency int
	waves       fleet.WaveOptions
}

func (in *fleetInput) fleetFlags(cmd *cobra.Command) {
	in.storeFlag(cmd)
	in.unsupportedFlag(cmd)
	flags := cmd.Flags()
	flags.StringArrayVarP(&in.selectors, "selector", "l", nil,
		"take only the clusters whose metadata.labels match, as in env=prod,region in (eu,us); repeatable, and all must match")
	flags.StringArrayVar(&in.bases, "include-base", nil, "take this folder as a cluster although others extend it; repeatable")
	flags.IntVar(&in.concurrency, "concurrency", fleet.DefaultConcurrency, "how many clusters to work on at once")
	flags.StringVar(&in.waves.Label, "wave-label", "", "the label whose value is a cluster's wave (default \""+fleet.DefaultWaveLabel+"\")")
}

// fleetPlanFlags also decide what is wanted, and in which order.
func (in *fleetInput) fleetPlanFlags(cmd *cobra.Command) {
	in.fleetFlags(cmd)
	in.assetsFlag(cmd)
	in.nodeupFlag(cmd)
	in.upgradeFlag(cmd)
	cmd.Flags().StringSliceVar(&in.waves.Order, "waves", nil,
		"the waves in their order, as in canary,staging,prod (default: whole numbers, lowest first)")
}

// choosesClusters reports whether a flag is given that a saved plan has decided already.
func (in *fleetInput) choosesClusters() bool {
	return len(in.selectors) > 0 || len(in.bases) > 0 || in.waves.Label != "" || len(in.waves.Order) > 0
}

func (in *fleetInput) selector() (labels.Selector, error) {
	selector := labels.Everything()
	for _, text := range in.selectors {
		// A script's variable that is not set would otherwise select every cluster.
		if strings.TrimSpace(text) == "" {
			return nil, errors.New("--selector is empty; leave it out to take every cluster")
		}
		requirements, err := labels.ParseToRequirements(text)
		if err != nil {
			return nil, fmt.Errorf("--selector %q: %w", text, err)
		}
		selector = selector.Add(requirements...)
	}
	return selector, nil
}

func (a *app) fleetOptions(in *fleetInput, log *fleetLog) (fleet.Options, error) {
	if in.concurrency < 1 {
		return fleet.Options{}, errors.New("--concurrency must be 1 or more")
	}
	selector, err := in.selector()
	options := fleet.Options{
		Cluster:     a.optionsOf(&in.input),
		Selector:    selector,
		Bases:       in.bases,
		Concurrency: in.concurrency,
		Waves:       in.waves,
		OnEvent:     log.printEvent,
	}
	return options, err
}

func (a *app) openFleet(root string, in *fleetInput, log *fleetLog) (*fleet.Fleet, error) {
	options, err := a.fleetOptions(in, log)
	if err != nil {
		return nil, err
	}
	return fleet.Open(root, options)
}
