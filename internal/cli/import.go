package cli

import (
	"github.com/spf13/cobra"

	"github.com/planner/planner/internal/cluster"
)

func (a *app) importCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import",
		Short: "Print kops's or eksctl's files as a spec",
		Long: "import prints kops's Cluster, InstanceGroup and SSHCredential manifests, or eksctl's ClusterConfig, as a spec, " +
			"followed by the input's other documents. It reads no cloud and no store.",
		Example: "  kops get --name prod.example.com -o yaml | planner import -f - --name prod2.example.com >cluster.yaml",
		Args:    cobra.NoArgs,
	}
	var in input
	in.specFlags(cmd)
	name := cmd.Flags().String("name", "", "give the cluster another name, so that it can run beside the old one")
	cmd.RunE = func(*cobra.Command, []string) error {
		sources, err := a.readSources(&in)
		if err != nil {
			return err
		}
		text, warnings, err := cluster.Import(sources, a.optionsOf(&in), *name)
		if err != nil {
			return err
		}
		a.warn(warnings...)
		_, err = a.stdout.Write(text)
		return err
	}
	return cmd
}
