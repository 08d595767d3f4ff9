package cli

import (
	"github.com/spf13/cobra"

	"github.com/planner/planner/internal/cluster"
	"github.com/planner/planner/models"
)

// An input is what the flags say about which cluster to open, and how.
type input struct {
	files      []string
	kubeconfig string
	options    cluster.Options
	// explains is set by the command that traces changes back to the spec.
	explains bool
}

func (in *input) specFlags(cmd *cobra.Command) {
	cmd.Flags().StringArrayVarP(&in.files, "file", "f", nil,
		"a spec file, a folder of them, or - for stdin; repeatable (default "+models.DefaultFile+")")
	in.unsupportedFlag(cmd)
}

func (in *input) unsupportedFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&in.options.IgnoreUnsupported, "ignore-unsupported", false,
		"warn of the fields of kops's or eksctl's files that planner cannot honour, and go on without them")
}

// clusterFlags say where a cluster is.
func (in *input) clusterFlags(cmd *cobra.Command) {
	in.specFlags(cmd)
	in.storeFlag(cmd)
}

func (in *input) storeFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&in.options.Store, "store", "",
		"the store's folder or s3:// URL; overrides spec.store and $PLANNER_STORE (default ~/.local/state/planner; aws has no default)")
}

func (in *input) assetsFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&in.options.Assets, "assets", "",
		"the assets folder; overrides spec.assets.folder and $PLANNER_ASSETS "+
			"(default: assets beside this program, or else "+cluster.DefaultAssetsFolder+")")
}

func (in *input) nodeupFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&in.options.Nodeup, "nodeup", "",
		"the Linux build of planner for groups that have none pinned; "+
			"on a cloud it may be a folder of planner-linux-ARCH files (default: this program)")
}

// modelFlags also decide what is wanted.
func (in *input) modelFlags(cmd *cobra.Command) {
	in.clusterFlags(cmd)
	in.assetsFlag(cmd)
	in.nodeupFlag(cmd)
	cmd.Flags().BoolVar(&in.options.CloudOnly, "cloud-only", false,
		"on AWS, leave the API server alone: plan nothing inside the cluster, drain nothing, and wait for no machine")
	in.upgradeFlag(cmd)
}

func (in *input) upgradeFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&in.options.Upgrade, "upgrade", false,
		"pin the assets, images and nodeup afresh, and move the presets to this planner's chart versions")
}

// planFlags also steer the rollouts.
func (in *input) planFlags(cmd *cobra.Command) {
	in.modelFlags(cmd)
	in.forceDrainFlag(cmd)
	options := &in.options.Rollout
	cmd.Flags().StringArrayVar(&options.Only, "only", nil, "make every change, but replace machines only in this group; repeatable")
	cmd.Flags().BoolVar(&options.NoRollout, "no-rollout", false, "make every change, but replace no running machine")
	cmd.Flags().StringArrayVar(&options.Replace, "replace", nil,
		"replace this group's machines, or this machine, although nothing has changed; repeatable")
	cmd.MarkFlagsMutuallyExclusive("only", "no-rollout")
}

func (in *input) forceDrainFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&in.options.Rollout.ForceDrain, "force-drain", false,
		"remove a machine after 30 s of draining, whatever pods are left on it")
}

func (in *input) offlineFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&in.options.Offline, "offline", false, "plan against an empty world: no store, network or root, on any OS")
}

// kubeconfigFlag comes after offlineFlag.
func (in *input) kubeconfigFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&in.kubeconfig, "kubeconfig", "",
		"look inside the cluster with this file's current context, and so read no private key from the store")
	cmd.MarkFlagsMutuallyExclusive("kubeconfig", "offline")
}

// changesAPlan reports whether a flag is given that a saved plan has decided already.
func (in *input) changesAPlan() bool {
	options := in.options
	steersRollouts := options.Rollout.NoRollout || len(options.Rollout.Only) > 0 || len(options.Rollout.Replace) > 0
	return len(in.files) > 0 || options.Upgrade || options.CloudOnly || options.IgnoreUnsupported || steersRollouts
}
