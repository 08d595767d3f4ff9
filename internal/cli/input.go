package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"github.com/planner/planner/models/eksctl"

	"github.com/planner/planner/models/kops"
	"github.com/planner/planner/models/nodes"

	"github.com/planner/planner/internal/node/assets"
	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/state/store"

	"github.com/spf13/afero"
	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	"github.com/planner/planner/models"
)

const (
	defaultSpecFile = "cluster.yaml"
	// thisProgram is not os.Executable, whose file may be rebuilt while this process runs.
	thisProgram         = "/proc/self/exe"
	forceDrainUsage     = "remove a machine after 30 s of draining, whatever pods are left on it"
	defaultAssetsFolder = "/var/lib/planner/assets"
)

// An input is everything that a plan is made from. A saved plan holds it whole.
type input struct {
	Sources           []models.Source `json:"sources"`
	Store             string          `json:"store,omitempty"`
	Assets            string          `json:"assets,omitempty"`
	Nodeup            string          `json:"nodeup,omitempty"`
	Upgrade           bool            `json:"upgrade,omitempty"`
	IgnoreUnsupported bool            `json:"ignoreUnsupported,omitempty"`
	CloudOnly         bool            `json:"cloudOnly,omitempty"`
	rollout.RunOptions
	// Server is where an existing cluster's context led.
	Server string `json:"server,omitempty"`

	files   []string
	offline bool
	// hermetic leaves the environment out, so that a golden plan is the same on every host.
	hermetic bool
	// login is that of kubeconfig, if it is set.
	kubeconfig string
	login      *rest.Config
	// These are destroy's flags.
	lostStore, lostMachines, deleteVolumes bool
}

func (in *input) specFlag(cmd *cobra.Command) {
	cmd.Flags().StringArrayVarP(&in.files, "file", "f", nil, "a spec file, a folder of them, or - for stdin; repeatable (default "+defaultSpecFile+")")
	in.unsupportedFlag(cmd)
}

func (in *input) unsupportedFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&in.IgnoreUnsupported, "ignore-unsupported", false, "warn of the fields of kops's or eksctl's files that planner cannot honour, and go on without them")
}

func (in *input) clusterFlags(cmd *cobra.Command) {
	in.specFlag(cmd)
	cmd.Flags().StringVar(&in.Store, "store", "", "the store's folder or s3:// URL, over spec.store and $PLANNER_STORE (default, but on aws: planner in the user's state folder)")
}

func (in *input) assetsFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&in.Assets, "assets", "", "the assets folder, over spec.assets.folder and $PLANNER_ASSETS (default: assets beside this program, else "+defaultAssetsFolder+")")
}

func (in *input) nodeupFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&in.Nodeup, "nodeup", "", "the Linux build of planner for groups that have none pinned; on a cloud also a folder of planner-linux-ARCH (default: this program)")
}

// modelFlags decide what is wanted.
func (in *input) modelFlags(cmd *cobra.Command) {
	in.clusterFlags(cmd)
	in.assetsFlag(cmd)
	in.nodeupFlag(cmd)
	cmd.Flags().BoolVar(&in.CloudOnly, "cloud-only", false, "on AWS, leave the API server alone: plan nothing inside the cluster, drain nothing, and wait for no machine")
	cmd.Flags().BoolVar(&in.Upgrade, "upgrade", false, "pin the assets, images and nodeup afresh, and move the presets to this planner's chart versions")
}

// planFlags also steer the rollouts.
func (in *input) planFlags(cmd *cobra.Command) {
	in.modelFlags(cmd)
	cmd.Flags().StringArrayVar(&in.Only, "only", nil, "make every change, but replace machines only in this group; repeatable")
	cmd.Flags().BoolVar(&in.NoRollout, "no-rollout", false, "make every change, but replace no running machine")
	cmd.Flags().StringArrayVar(&in.Replace, "replace", nil, "replace this group's machines, or this machine, although nothing has changed; repeatable")
	cmd.Flags().BoolVar(&in.ForceDrain, "force-drain", false, forceDrainUsage)
	cmd.MarkFlagsMutuallyExclusive("only", "no-rollout")
}

func (in *input) offlineFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&in.offline, "offline", false, "plan against an empty world: no store, network or root, on any OS")
}

func (in *input) kubeconfigFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&in.kubeconfig, "kubeconfig", "", "look inside the cluster with this file's current context, and so read no private key from the store")
	cmd.MarkFlagsMutuallyExclusive("kubeconfig", "offline")
}

func (in *input) getenv(name string) string {
	if in.hermetic {
		return ""
	}
	return os.Getenv(name)
}

func (a *app) load(in *input) (*models.Cluster, error) {
	if err := a.readSources(in); err != nil {
		return nil, err
	}
	return specLoader(in.translators("")...).Load(in.Sources)
}

// translators read other tools' files. name, if set, is the cluster's new one.
func (in *input) translators(name string) []models.Translator {
	return []models.Translator{
		kops.Options{IgnoreUnsupported: in.IgnoreUnsupported, Name: name}.Translate,
		eksctl.Options{IgnoreUnsupported: in.IgnoreUnsupported, Name: name}.Translate,
	}
}

// readSources leaves a saved plan's as they are.
func (a *app) readSources(in *input) (err error) {
	if in.Sources != nil {
		return nil
	} else if len(in.files) == 0 {
		if exists, _ := afero.Exists(a.fs, defaultSpecFile); !exists {
			return fmt.Errorf("there is no %s here; pass a spec with -f, or write one with `planner init`", defaultSpecFile)
		}
		in.files = []string{defaultSpecFile}
	}
	in.Sources, err = models.ReadSources(a.fs, in.files, a.stdin)
	return err
}

// chosenStore returns the folder or the URL that holds a store for each cluster, or "" if none is given.
func (in *input) chosenStore(cluster *models.Cluster) (string, error) {
	inSpec := cluster.Spec.Store
	if inSpec != "" && !store.IsURL(inSpec) {
		inSpec = cluster.Path(inSpec)
	}
	location := cmp.Or(in.Store, inSpec, in.getenv("PLANNER_STORE"))
	if location == "" || store.IsURL(location) {
		return location, nil
	}
	return filepath.Abs(location)
}

// storeLocation is chosenStore, with the local provider's default.
func (in *input) storeLocation(cluster *models.Cluster) (string, error) {
	if location, err := in.chosenStore(cluster); location != "" || err != nil {
		return location, err
	}
	if state := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(state) {
		return filepath.Join(state, "planner"), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", errors.Join(errors.New("there is no default store; pass --store"), err)
	}
	return filepath.Join(home, ".local", "state", "planner"), nil
}

// assetsFolder takes a nil cluster for a command that reads no spec.
func (in *input) assetsFolder(fsys afero.Fs, cluster *models.Cluster) (folder string, chosen bool) {
	folder = in.Assets
	if folder == "" && cluster != nil && cluster.Spec.Assets.Folder != "" {
		folder = cluster.Path(cluster.Spec.Assets.Folder)
	}
	if folder = cmp.Or(folder, in.getenv("PLANNER_ASSETS")); folder != "" {
		return folder, true
	}
	if program, err := os.Executable(); err == nil {
		beside := filepath.Join(filepath.Dir(program), "assets")
		if exists, _ := afero.DirExists(fsys, beside); exists {
			return beside, false
		}
	}
	return defaultAssetsFolder, false
}

// cloudHost has an assets folder only if one is chosen, since the default one is the local provider's.
func (in *input) cloudHost(fsys afero.Fs, cluster *models.Cluster) (nodes.Host, error) {
	host := nodes.Host{FS: fsys, Nodeup: in.nodeupFinder(fsys), Upgrade: in.Upgrade}
	folder, chosen := in.assetsFolder(fsys, cluster)
	if exists, _ := afero.DirExists(fsys, folder); chosen && !exists && !in.offline {
		return host, fmt.Errorf("the assets folder %s does not exist", folder)
	} else if chosen {
		host.AssetsFolder = folder
	}
	return host, nil
}

// nodeupFinder returns a function that says where the build for an architecture should be: what --nodeup names or is beside, this program, or what is beside that.
func (in *input) nodeupFinder(fsys afero.Fs) func(arch string) string {
	return func(arch string) string {
		name, given := "planner-linux-"+arch, in.Nodeup
		if isDir, _ := afero.IsDir(fsys, given); given != "" && isDir {
			return filepath.Join(given, name)
		} else if err := (assets.Release{Arch: arch}).CheckProgram(fsys, given); given != "" && (err == nil || errors.Is(err, fs.ErrNotExist)) {
			return given
		} else if given == "" && runtime.GOOS == "linux" && runtime.GOARCH == arch {
			return thisProgram
		}
		program, _ := os.Executable()
		return filepath.Join(filepath.Dir(cmp.Or(given, program)), name)
	}
}

// unlessLost excuses a cluster that is not where its store says, once the user has given it up.
func (in *input) unlessLost(err error) error {
	if in.lostMachines && errors.Is(err, store.ErrElsewhere) {
		return nil
	}
	return err
}
