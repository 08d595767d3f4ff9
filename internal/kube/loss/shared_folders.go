package loss

import (
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/kube/kubeapi"
)

// DestroyedVolume returns the loss of a volume that outlives every machine, and goes with its cluster. claim is empty if it is not known.
func DestroyedVolume(name, claim string) engine.Loss {
	reason := "is deleted with its data"
	if claim != "" {
		reason = "is deleted with the data of the claim " + claim
	}
	return engine.Loss{Subject: "PersistentVolume/" + name, Reason: reason}
}

// WithoutVolumesIn leaves out of a survey the volumes that no machine takes with it, because they lie in
// folders that every machine mounts from elsewhere.
func WithoutVolumesIn(survey kubeapi.Survey, folders []string) kubeapi.Survey {
	survey.Volumes = slices.DeleteFunc(slices.Clone(survey.Volumes), func(volume corev1.PersistentVolume) bool {
		return slices.ContainsFunc(folders, func(folder string) bool { return IsIn(volume, folder) })
	})
	return survey
}

// IsIn reports whether a volume is a folder of the machines, or lies inside it.
func IsIn(volume corev1.PersistentVolume, folder string) bool {
	var own string
	switch {
	case volume.Spec.Local != nil:
		own = volume.Spec.Local.Path
	case volume.Spec.HostPath != nil:
		own = volume.Spec.HostPath.Path
	}
	return strings.HasPrefix(path.Clean(own)+"/", folder+"/")
}
