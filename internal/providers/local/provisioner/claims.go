package provisioner

import (
	"context"
	"errors"
	"path"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	storagehelpers "k8s.io/component-helpers/storage/volume"
)

// volumeName follows from the claim alone, so a pass that was cut short is finished by the next.
func volumeName(claim *corev1.PersistentVolumeClaim) string { return "pvc-" + string(claim.UID) }

func (p Provisioner) serve(ctx context.Context, seen view, claim *corev1.PersistentVolumeClaim) error {
	if claim.DeletionTimestamp != nil {
		return nil
	}
	if claim.Spec.VolumeName != "" {
		return p.resize(ctx, claim, seen.volume(claim.Spec.VolumeName))
	}
	// Kubernetes names the provisioner only once no volume of the user's fits, and a class that waits for a pod has got one.
	isAsked := claim.Annotations[storagehelpers.AnnStorageProvisioner] == Name
	class := seen.class(storagehelpers.GetPersistentVolumeClaimClass(claim))
	if !isAsked || class == nil || class.Provisioner != Name || seen.volume(volumeName(claim)) != nil {
		return nil
	}
	if obstacle := obstacleOf(claim, class); obstacle != "" {
		return p.report(ctx, claim, obstacle)
	}
	// The folder comes first, so that no volume is ever offered without one.
	if err := p.Disk.MakeVolume(ctx, volumeName(claim), claim.Namespace+"/"+claim.Name); err != nil {
		return errors.Join(err, p.report(ctx, claim, err.Error()))
	}
	_, err := p.Kube.CoreV1().PersistentVolumes().Create(ctx, volumeFor(claim, class), metav1.CreateOptions{})
	return err
}

// obstacleOf returns why an empty folder is not what a claim asks for, or "".
func obstacleOf(claim *corev1.PersistentVolumeClaim, class *storagev1.StorageClass) string {
	switch {
	case claim.Spec.VolumeMode != nil && *claim.Spec.VolumeMode == corev1.PersistentVolumeBlock:
		return "a volume is a folder, and cannot be a block device"
	case claim.Spec.DataSource != nil || claim.Spec.DataSourceRef != nil:
		return "a volume starts empty, and cannot be filled from a data source"
	case claim.Spec.Selector != nil:
		return "a claim with a selector needs a PersistentVolume of your own"
	case len(class.Parameters) > 0:
		return "the StorageClass " + class.Name + " has parameters, and " + Name + " takes none"
	}
	return ""
}

// report tells `kubectl describe` why a claim stays Pending. The event's name keeps it from being repeated.
func (p Provisioner) report(ctx context.Context, claim *corev1.PersistentVolumeClaim, message string) error {
	_, err := p.Kube.CoreV1().Events(claim.Namespace).Create(ctx, &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Name: volumeName(claim)},
		InvolvedObject: *referenceTo(claim),
		Type:           corev1.EventTypeWarning,
		Reason:         "ProvisioningFailed",
		Message:        message,
		Source:         corev1.EventSource{Component: Name},
		FirstTimestamp: metav1.Now(),
		LastTimestamp:  metav1.Now(),
		Count:          1,
	}, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

func referenceTo(claim *corev1.PersistentVolumeClaim) *corev1.ObjectReference {
	return &corev1.ObjectReference{
		APIVersion: "v1",
		Kind:       "PersistentVolumeClaim",
		Namespace:  claim.Namespace,
		Name:       claim.Name,
		UID:        claim.UID,
	}
}

// volumeFor returns a local volume and not a hostPath, because the kubelet applies a pod's fsGroup only to that.
// On a machine that lacks the mount its folder does not exist, so the pod waits and writes nothing to that machine's disk.
func volumeFor(claim *corev1.PersistentVolumeClaim, class *storagev1.StorageClass) *corev1.PersistentVolume {
	everyNode := corev1.NodeSelectorRequirement{Key: corev1.LabelOSStable, Operator: corev1.NodeSelectorOpExists}
	return &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{
			Name:        volumeName(claim),
			Annotations: map[string]string{storagehelpers.AnnDynamicallyProvisioned: Name},
			Finalizers:  []string{finalizer},
		},
		Spec: corev1.PersistentVolumeSpec{
			Capacity:                      corev1.ResourceList{corev1.ResourceStorage: *claim.Spec.Resources.Requests.Storage()},
			AccessModes:                   claim.Spec.AccessModes,
			ClaimRef:                      referenceTo(claim),
			StorageClassName:              class.Name,
			MountOptions:                  class.MountOptions,
			PersistentVolumeReclaimPolicy: *class.ReclaimPolicy, // The API server gives every class one.
			PersistentVolumeSource: corev1.PersistentVolumeSource{
				Local: &corev1.LocalVolumeSource{Path: path.Join(Folder, volumeName(claim))},
			},
			NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{
				NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{everyNode}}},
			}},
		},
	}
}

// resize only records the new size, since nothing limits a folder's.
func (p Provisioner) resize(ctx context.Context, claim *corev1.PersistentVolumeClaim, volume *corev1.PersistentVolume) error {
	if volume == nil || !isOurs(volume) || claim.Status.Phase != corev1.ClaimBound {
		return nil
	}
	wanted := *claim.Spec.Resources.Requests.Storage()
	if volume.Spec.Capacity.Storage().Cmp(wanted) < 0 {
		volume.Spec.Capacity[corev1.ResourceStorage] = wanted
		if _, err := p.Kube.CoreV1().PersistentVolumes().Update(ctx, volume, metav1.UpdateOptions{}); err != nil {
			return err
		}
	}
	if claim.Status.Capacity.Storage().Cmp(wanted) >= 0 {
		return nil
	}
	claim.Status.Capacity = volume.Spec.Capacity
	_, err := p.Kube.CoreV1().PersistentVolumeClaims(claim.Namespace).UpdateStatus(ctx, claim, metav1.UpdateOptions{})
	return err
}
