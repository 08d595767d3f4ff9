package cli

import (
	"bytes"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/planner/planner/internal/text/decode"
	"github.com/planner/planner/models"
)

func (a *app) importCommand() *cobra.Command {
	var in input
	cmd := &cobra.Command{
		Use:     "import",
		Short:   "Print kops's or eksctl's files as a spec",
		Long:    "import prints kops's Cluster, InstanceGroup and SSHCredential manifests, or eksctl's ClusterConfig, as a spec, followed by the input's other documents. It reads no cloud and no store.",
		Example: "  kops get --name prod.example.com -o yaml | planner import -f - --name prod2.example.com >cluster.yaml",
		Args:    cobra.NoArgs,
	}
	in.specFlag(cmd)
	name := cmd.Flags().String("name", "", "give the cluster another name, so that it can run beside the old one")
	cmd.RunE = func(*cobra.Command, []string) error {
		if err := a.readSources(&in); err != nil {
			return err
		}
		var printed []*decode.Document
		translated := false
		// The last translator sees the documents as the others have left them.
		cluster, err := specLoader(append(in.translators(*name), func(documents []*decode.Document) models.Translation {
			for _, document := range documents {
				if document.Origin("").Document == document {
					printed = append(printed, document)
				} else {
					printed, translated = slices.Insert(printed, 0, document), true
				}
			}
			return models.Translation{}
		})...).Load(in.Sources)
		if err != nil {
			return err
		} else if !translated {
			return errors.New("the input has no Cluster of kops's and no ClusterConfig of eksctl's, so there is nothing to import")
		}
		texts := make([][]byte, len(printed))
		for i, document := range printed {
			if texts[i], err = document.YAML(); err != nil {
				return err
			}
		}
		a.warn(cluster.Warnings...)
		_, err = a.stdout.Write(bytes.Join(texts, []byte("---\n")))
		return err
	}
	return cmd
}
