package cli

import (
	"github.com/spf13/cobra"

	"github.com/planner/planner/internal/cluster"
	"github.com/planner/planner/internal/node/nodeup"
	"github.com/planner/planner/internal/providers/aws"
	"github.com/planner/planner/internal/providers/aws/ec2node"
	"github.com/planner/planner/internal/providers/eks"
	"github.com/planner/planner/internal/providers/existing"
	"github.com/planner/planner/internal/providers/hetzner"
	"github.com/planner/planner/internal/providers/local"
	"github.com/planner/planner/internal/providers/local/machines"
	"github.com/planner/planner/models"
	"github.com/planner/planner/models/eksctl"
	"github.com/planner/planner/models/kops"
)

// This file is the one list of providers. A new one is entered here, and nowhere else outside its own folders and its spec type.

// providers returns them all. The first is the default of `planner init`.
func providers() []cluster.Provider {
	return []cluster.Provider{local.Provider{}, existing.Provider{}, aws.Provider{}, eks.Provider{}, hetzner.Provider{}}
}

// formats are the other tools whose files planner reads.
func formats() []cluster.Format {
	return []cluster.Format{
		func(ignoreUnsupported bool, newName string) models.Translator {
			return kops.Options{IgnoreUnsupported: ignoreUnsupported, Name: newName}.Translate
		},
		func(ignoreUnsupported bool, newName string) models.Translator {
			return eksctl.Options{IgnoreUnsupported: ignoreUnsupported, Name: newName}.Translate
		},
	}
}

// nodeClouds are those whose machines join by themselves, and so have a part in nodeup.
func nodeClouds() []nodeup.Cloud { return []nodeup.Cloud{ec2node.Cloud{}} }

// addProviderCommands adds the commands that only one provider has.
func (a *app) addProviderCommands(root *cobra.Command) {
	root.AddCommand(a.adoptCommand(), a.eksTokenCommand(), a.hetznerWireGuardCommand())
}

// prepareProcess comes first in main. The local provider starts this program again as its machines' helper, and that never returns.
func prepareProcess() { machines.RunHelper() }
