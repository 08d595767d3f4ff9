package cluster

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/afero"
	"k8s.io/client-go/rest"

	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/state/environment"
	"github.com/planner/planner/internal/text/decode"
	"github.com/planner/planner/models"
)

// Options are all that the lifecycle goes by, beyond the spec.
type Options struct {
	// Providers are those that a spec may name.
	Providers []Provider
	// Formats read other tools' files as a spec.
	Formats []Format
	// FS has the files that a spec names. AssetsFS has the assets and planner's builds; if it is nil, FS has those too.
	FS, AssetsFS afero.Fs
	// Environment has this cluster's credentials and secrets.
	Environment environment.Variables
	// OnEvent, if set, follows an operation. It may be called from several goroutines at once.
	OnEvent func(Event)

	// Command, if set, is what a lock names as its holder, in place of the operation's own command.
	Command Operation

	// Store and Assets take precedence over the spec's own.
	Store, Assets string
	// Nodeup is the build of planner, or a folder of builds, for the groups that have none pinned.
	Nodeup string
	// IsOneOfMany says that those three are given to many clusters, so a cluster that has no use for them ignores them.
	IsOneOfMany bool
	// Offline plans against an empty world, with no store and no credentials.
	Offline bool
	// Upgrade pins the assets and the images afresh, and moves the presets to this planner's versions.
	Upgrade bool
	// IgnoreUnsupported turns the fields of other tools' files that planner cannot honour into warnings.
	IgnoreUnsupported bool
	// DiscardOrigins saves memory, for a caller that does not use [Plan.Why].
	DiscardOrigins bool
	// CloudOnly leaves the API server alone.
	CloudOnly bool
	Rollout   rollout.RunOptions

	// Login, if set, is the way into the cluster, so that no private key is read from the store.
	Login *Login
	// Server, if set, is the API server that a saved plan was made for.
	Server string

	// LostStore has a destroy go without the store. LostMachines has it empty a store whose cluster is out of reach.
	LostStore, LostMachines bool
	// DeleteVolumes has a destroy delete the volumes that the cluster's workloads have ordered.
	DeleteVolumes bool
}

// A Login is a way to an API server that the user has given.
type Login struct {
	// Source names where it came from, for messages.
	Source string
	Config *rest.Config
}

// A Format returns the reader of one other tool's files. newName, if set, renames the cluster.
type Format func(ignoreUnsupported bool, newName string) models.Translator

// Loader returns the reader of specs for these providers and formats. newName, if set, renames a cluster of another tool's.
func (o Options) Loader(newName string) models.Loader {
	loader := models.Loader{FS: o.FS}
	for _, provider := range o.Providers {
		loader.Providers = append(loader.Providers, provider)
	}
	for _, format := range o.Formats {
		loader.Translators = append(loader.Translators, format(o.IgnoreUnsupported, newName))
	}
	return loader
}

// checkCloudOptions refuses CloudOnly and DeleteVolumes where they would do nothing.
func (c *Cluster) checkCloudOptions() error {
	_, takesThem := c.provider.(CloudOptionsTaker)
	if takesThem || (!c.options.CloudOnly && !c.options.DeleteVolumes) {
		return nil
	}
	var takers []string
	for _, provider := range c.options.Providers {
		if _, ok := provider.(CloudOptionsTaker); ok {
			takers = append(takers, provider.Name())
		}
	}
	return fmt.Errorf("--cloud-only and --delete-volumes are for the %s providers", strings.Join(takers, " and "))
}

// checkRolloutOptions refuses an option that names no group or machine, or that would do nothing.
func (c *Cluster) checkRolloutOptions() error {
	options := c.options.Rollout
	replacer, replacesMachines := c.newRun().backend.(MachineReplacer)
	if !replacesMachines {
		if options.NoRollout || options.ForceDrain || len(options.Only)+len(options.Replace) > 0 {
			return errors.New("--only, --no-rollout, --replace and --force-drain are for a cluster whose machines planner makes")
		}
		return nil
	}

	var groups []string
	groupOf := map[string]string{}
	for _, group := range c.Spec.Spec.NodeGroups {
		if group.Manager == models.Karpenter && slices.Contains(options.Replace, group.Name) {
			return fmt.Errorf("--replace: the manager of %s, and not planner, replaces its machines", group.Name)
		}
		groups = append(groups, group.Name)
		for _, name := range append(replacer.MachineNames(group), group.Name) {
			groupOf[name] = group.Name
		}
	}
	for _, name := range options.Only {
		if !slices.Contains(groups, name) {
			return fmt.Errorf("--only: there is no group %q; %s", name, decode.Suggest(name, groups...))
		}
	}
	for _, name := range options.Replace {
		switch {
		case replacer.IsMachineID(name):
			// The plan looks it up.
		case groupOf[name] == "":
			known := slices.Sorted(maps.Keys(groupOf))
			return fmt.Errorf("--replace: there is no group or machine %q; %s", name, decode.Suggest(name, known...))
		case options.Holds(groupOf[name]):
			return fmt.Errorf("--replace: %s is held back by --only or --no-rollout; drop one of them", name)
		}
	}
	return nil
}
