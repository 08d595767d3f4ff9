package cluster

import (
	"bytes"
	"errors"
	"slices"

	"github.com/planner/planner/internal/text/decode"
	"github.com/planner/planner/models"
)

// Import returns another tool's files as the YAML of a spec, followed by the input's other documents.
// newName, if set, renames the cluster.
func Import(sources []models.Source, options Options, newName string) (text []byte, warnings []string, _ error) {
	var documents []*decode.Document
	loader := options.Loader(newName)
	// The last translator sees the documents as the others have left them.
	loader.Translators = append(loader.Translators, func(left []*decode.Document) models.Translation {
		documents = slices.DeleteFunc(slices.Clone(left), models.IsAdditions) // Those become a part of the spec.
		return models.Translation{}
	})
	spec, err := loader.Load(sources)
	if err != nil {
		return nil, nil, err
	}
	translated := slices.IndexFunc(documents, (*decode.Document).IsDerived)
	if translated < 0 {
		return nil, nil, errors.New("the input has no Cluster of kops's and no ClusterConfig of eksctl's, so there is nothing to import")
	}

	first, err := spec.YAML()
	if err != nil {
		return nil, nil, err
	}
	texts := [][]byte{first}
	for _, document := range slices.Delete(documents, translated, translated+1) {
		text, err := document.YAML()
		if err != nil {
			return nil, nil, err
		}
		texts = append(texts, text)
	}
	return bytes.Join(texts, []byte("---\n")), spec.Warnings, nil
}
