package cluster

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/planner/planner/internal/state/outputs"
	"github.com/planner/planner/internal/state/pki"
	"github.com/planner/planner/internal/state/store"
	"github.com/planner/planner/internal/text/decode"
	"github.com/planner/planner/tasks"
)

// OutputsFeature is what an [OutputReader] offers.
const OutputsFeature Feature = "list outputs"

// An OutputReader is a [Backend] that can say where its cluster's objects are.
type OutputReader interface {
	// ReadOutputs adds what exists now to a set. It changes nothing, reads no private key, and needs no answer from the API server.
	ReadOutputs(ctx context.Context, to outputs.Set) error
}

// Outputs are a cluster's addresses, IDs and ARNs. Their JSON is what `planner output -o json` prints.
type Outputs struct {
	FormatVersion int         `json:"formatVersion"`
	Cluster       string      `json:"cluster"`
	Values        outputs.Set `json:"outputs"`
}

// Outputs reads them from the world. It takes no lock.
func (c *Cluster) Outputs(ctx context.Context) (Outputs, error) {
	r, reader, err := connectAs[OutputReader](ctx, c, OutputsFeature)
	if err != nil {
		return Outputs{}, err
	}
	found := Outputs{FormatVersion: 1, Cluster: c.Name(), Values: outputs.Set{}}
	if owner, hasStore := r.backend.(StoreOwner); hasStore {
		if err := r.addStoredOutputs(ctx, owner.Store(), found.Values); err != nil {
			return Outputs{}, err
		}
	}
	for _, group := range c.Spec.Spec.NodeGroups {
		found.Values.AddGroup(group.Name)
	}
	return found, reader.ReadOutputs(ctx, found.Values)
}

// addStoredOutputs refuses a cluster that has not been begun, and adds the CA's certificate if the store has it.
func (r *run) addStoredOutputs(ctx context.Context, s *store.Store, to outputs.Set) error {
	record, err := tasks.Recorded(ctx, s, r.name())
	if err != nil {
		return err
	}
	if record.Provider == "" {
		const message = "the cluster %s has not been applied with the store %s, so it has no outputs; `planner apply` makes it"
		return fmt.Errorf(message, r.name(), s)
	}
	keyset, found, err := pki.Keysets.Row(pki.ClusterCA).Read(ctx, s)
	if err != nil || !found {
		return err
	}
	bundle, err := keyset.Bundle()
	to.Add(outputs.CACertificate, bundle)
	return err
}

// Only returns the outputs with all but one left out.
func (o Outputs) Only(name string) (Outputs, error) {
	value, exists := o.Values[name]
	if !exists {
		suggestion := decode.Suggest(name, slices.Sorted(maps.Keys(o.Values))...)
		return Outputs{}, fmt.Errorf("the cluster %s has no output %q; %s (`planner output` lists them)", o.Cluster, name, suggestion)
	}
	o.Values = outputs.Set{name: value}
	return o, nil
}
