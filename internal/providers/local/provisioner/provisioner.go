// Package provisioner gives a local cluster's claims their volumes, which are folders of the host that every machine has mounted.
//
// It runs on the host, so it needs no image. It keeps nothing in memory from one pass to the next, and can be killed at any moment.
package provisioner

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/planner/planner/internal/kube/mirror"
)

const (
	// Name is the provisioner's, as a StorageClass gives it.
	Name = "planner/host-folder"
	// Folder is where every machine has the volumes, each under its name.
	Folder = "/mnt/planner-volumes"

	retryPause = time.Second
	// batchPause lets the changes that come together be seen in one pass.
	batchPause = 100 * time.Millisecond
	passLimit  = time.Minute
)

// A Disk holds the volumes' folders.
type Disk interface {
	// RecordedVolumes returns the claim of each volume that MakeVolume has begun to make, by the volume's name.
	RecordedVolumes(ctx context.Context) (map[string]string, error)
	// MakeVolume keeps the data of a volume that exists.
	MakeVolume(ctx context.Context, name, claim string) error
	// DeleteVolume leaves alone a folder that MakeVolume did not make.
	DeleteVolume(ctx context.Context, name string) error
	DeleteVolumeIfEmpty(ctx context.Context, name string) error
}

// A Provisioner serves one cluster, which must have no second one.
type Provisioner struct {
	Kube kubernetes.Interface
	Disk Disk
	Log  *slog.Logger
}

// A view is the cluster as one pass has read it. It is read afresh each time, since a stale mirror could cost data.
type view struct {
	classes *storagev1.StorageClassList
	claims  *corev1.PersistentVolumeClaimList
	volumes *corev1.PersistentVolumeList
}

// Run makes a pass after each change in the cluster, until ctx ends.
func (p Provisioner) Run(ctx context.Context) error {
	changes := mirror.NewChanges()
	mirror.Start[*storagev1.StorageClass](ctx, p.Kube.StorageV1().RESTClient(), "storageclasses", changes.Signal)
	mirror.Start[*corev1.PersistentVolumeClaim](ctx, p.Kube.CoreV1().RESTClient(), "persistentvolumeclaims", changes.Signal)
	mirror.Start[*corev1.PersistentVolume](ctx, p.Kube.CoreV1().RESTClient(), "persistentvolumes", changes.Signal)
	var lastFailure string
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-changes:
		}
		err := p.Pass(ctx)
		if err == nil {
			lastFailure = ""
			time.Sleep(batchPause)
			continue
		}
		if err.Error() != lastFailure {
			lastFailure = err.Error()
			p.Log.Warn("trying again", "error", err)
		}
		time.Sleep(retryPause)
		changes.Signal()
	}
}

// Pass does all that is due. One claim's failure holds up no other.
func (p Provisioner) Pass(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, passLimit)
	defer cancel()
	seen, err := p.read(ctx)
	if err != nil {
		return err
	}
	errs := []error{p.settleDefault(ctx, seen.classes.Items)}
	for i := range seen.claims.Items {
		errs = append(errs, p.serve(ctx, seen, &seen.claims.Items[i]))
	}
	for i := range seen.volumes.Items {
		errs = append(errs, p.reclaim(ctx, &seen.volumes.Items[i]))
	}
	errs = append(errs, p.sweep(ctx, seen))
	return errors.Join(errs...)
}

func (p Provisioner) read(ctx context.Context) (seen view, err error) {
	var all metav1.ListOptions
	if seen.classes, err = p.Kube.StorageV1().StorageClasses().List(ctx, all); err != nil {
		return seen, err
	}
	if seen.claims, err = p.Kube.CoreV1().PersistentVolumeClaims(metav1.NamespaceAll).List(ctx, all); err != nil {
		return seen, err
	}
	seen.volumes, err = p.Kube.CoreV1().PersistentVolumes().List(ctx, all)
	return seen, err
}

func (v view) class(name string) *storagev1.StorageClass {
	i := slices.IndexFunc(v.classes.Items, func(class storagev1.StorageClass) bool { return class.Name == name })
	if i < 0 {
		return nil
	}
	return &v.classes.Items[i]
}

func (v view) volume(name string) *corev1.PersistentVolume {
	i := slices.IndexFunc(v.volumes.Items, func(volume corev1.PersistentVolume) bool { return volume.Name == name })
	if i < 0 {
		return nil
	}
	return &v.volumes.Items[i]
}
