package loss_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/planner/planner/internal/kube/kubeapi"
	"github.com/planner/planner/internal/kube/loss"
	"github.com/planner/planner/internal/testing/testrig"
)

func TestAVolumeInASharedFolderGoesWithNoMachine(t *testing.T) {
	for path, wantLosses := range map[string]int{"/data": 0, "/data/": 0, "/data/db": 0, "/database": 1, "/data/../var": 1, "/": 1} {
		survey := kubeapi.Survey{Volumes: make([]corev1.PersistentVolume, 2)}
		survey.Volumes[0].Spec.HostPath = &corev1.HostPathVolumeSource{Path: path}
		survey.Volumes[1].Spec.Local = &corev1.LocalVolumeSource{Path: path}
		narrowed := loss.WithoutVolumesIn(survey, []string{"/src", "/data"})
		testrig.Equal(t, "the losses at "+path, len(loss.VolumesOn(narrowed, []string{"web-1"})), 2*wantLosses)
		testrig.Equal(t, "the losses with no shared folder", len(loss.VolumesOn(survey, []string{"web-1"})), 2)
	}
}
