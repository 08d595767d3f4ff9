package provisioner

import (
	"context"
	"errors"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	storagehelpers "k8s.io/component-helpers/storage/volume"

	"github.com/planner/planner/internal/kube/loss"
)

// finalizer keeps a volume that is deleted ahead of its claim, until its folder has been seen to.
const finalizer = "planner/host-folder"

// isOurs is false for a user's copy of a volume, which has another name or another folder.
func isOurs(volume *corev1.PersistentVolume) bool {
	source := volume.Spec.Local
	hasOwnFolder := source != nil && source.Path == path.Join(Folder, volume.Name)
	return hasOwnFolder && volume.Annotations[storagehelpers.AnnDynamicallyProvisioned] == Name
}

// reclaim deletes a volume's folder once its claim has gone, if its policy says so. The volume goes last.
func (p Provisioner) reclaim(ctx context.Context, volume *corev1.PersistentVolume) error {
	volumes := p.Kube.CoreV1().PersistentVolumes()
	isReleased := volume.Status.Phase == corev1.VolumeReleased
	isDue := isOurs(volume) && isReleased && volume.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete
	if isDue && volume.DeletionTimestamp == nil {
		// This fails if someone has changed the policy since the volume was read. The next pass deletes the folder.
		unchanged := &metav1.Preconditions{UID: &volume.UID, ResourceVersion: &volume.ResourceVersion}
		return volumes.Delete(ctx, volume.Name, metav1.DeleteOptions{Preconditions: unchanged})
	}
	if isDue {
		if err := p.Disk.DeleteVolume(ctx, volume.Name); err != nil {
			return err
		}
	}
	if volume.DeletionTimestamp == nil || volume.Status.Phase == corev1.VolumeBound || !slices.Contains(volume.Finalizers, finalizer) {
		return nil
	}
	volume.Finalizers = slices.DeleteFunc(volume.Finalizers, func(other string) bool { return other == finalizer })
	_, err := volumes.Update(ctx, volume, metav1.UpdateOptions{})
	return err
}

// sweep removes the empty folders that nothing refers to, as a kill leaves one if its claim then goes.
// A folder with data stays, since it was retained, or is one that a restored snapshot does not know.
func (p Provisioner) sweep(ctx context.Context, seen view) error {
	recorded, err := p.Disk.RecordedVolumes(ctx)
	if err != nil {
		return err
	}
	for i := range seen.claims.Items {
		delete(recorded, volumeName(&seen.claims.Items[i]))
	}
	for name := range recorded {
		refers := func(volume corev1.PersistentVolume) bool { return loss.IsIn(volume, path.Join(Folder, name)) }
		if !slices.ContainsFunc(seen.volumes.Items, refers) {
			err = errors.Join(err, p.Disk.DeleteVolumeIfEmpty(ctx, name))
		}
	}
	return err
}
