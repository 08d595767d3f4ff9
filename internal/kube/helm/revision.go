package helm

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"time"

	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/release/common"
	release "helm.sh/helm/v4/pkg/release/v1"
	"helm.sh/helm/v4/pkg/storage"
	"helm.sh/helm/v4/pkg/storage/driver"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedv1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/planner/planner/internal/kube/kubeapi"
	"github.com/planner/planner/internal/kube/objects"
)

const historyLength = 10

// newRevision returns the record that Helm keeps of a rendering.
func (p *planner) newRevision(loaded *chart.Chart, result *rendering) (*release.Release, error) {
	values, err := p.settings.merged()
	if err != nil {
		return nil, err
	}
	revision := &release.Release{
		Name:        p.Name,
		Namespace:   p.Namespace,
		Version:     p.nextRevision(),
		Chart:       loaded,
		Config:      values,
		Manifest:    result.manifest,
		Hooks:       result.hooks,
		Info:        &release.Info{Notes: result.notes},
		Labels:      map[string]string{},
		ApplyMethod: string(release.ApplyMethodServerSideApply),
	}
	if p.installed != nil {
		last := p.installed.revisions[0]
		revision.Info.FirstDeployed = last.Info.FirstDeployed
		// An object that does not change keeps the managers that it has, so the helm command must go on as it did.
		revision.ApplyMethod = last.ApplyMethod
		maps.Copy(revision.Labels, last.Labels)
		delete(revision.Labels, deployedLabel)
		delete(revision.Labels, "createdAt")
	}
	return revision, checkSize(revision)
}

// A measuringStore stores nothing, and refuses a Secret that the server would find too large.
type measuringStore struct{ typedv1.SecretInterface }

// Create implements the one method that Helm calls to store a new revision.
func (measuringStore) Create(_ context.Context, secret *corev1.Secret, _ metav1.CreateOptions) (*corev1.Secret, error) {
	if size := len(secret.Data["release"]); size > corev1.MaxSecretSize {
		return nil, fmt.Errorf("a revision takes %d bytes, and its Secret can hold %d; leave files out of the chart with .helmignore",
			size, corev1.MaxSecretSize)
	}
	return secret, nil
}

func checkSize(revision *release.Release) error {
	size := len(revision.Manifest)
	for _, file := range slices.Concat(revision.Chart.Files, revision.Chart.Templates) {
		size += len(file.Data)
	}
	if size < corev1.MaxSecretSize/2 { // Compressing it would take longer than all the rest of a plan.
		return nil
	}
	return errors.Unwrap(driver.NewSecrets(measuringStore{}).Create(revision.Name, revision))
}

func (p *Plan) secretClient() typedv1.SecretInterface {
	return p.release.Client.Typed.CoreV1().Secrets(p.release.Namespace)
}

func (p *Plan) storage() *storage.Storage { return storage.Init(driver.NewSecrets(p.secretClient())) }

// store writes a revision that exists.
func (p *Plan) store(revision *release.Release) error {
	return kubeapi.Classify(p.storage().Update(revision))
}

// begin stores the new revision as pending.
func (p *Plan) begin() error {
	revision := p.revision
	revision.Labels[objects.OwnerLabel] = p.release.Client.Owner
	if err := setOrigin(revision, p.origin); err != nil {
		return err
	}
	revision.Info.LastDeployed = time.Now()
	if revision.Info.FirstDeployed.IsZero() {
		revision.Info.FirstDeployed = revision.Info.LastDeployed
	}
	revision.SetStatus(common.StatusPendingInstall, "Initial install underway")
	if p.installed != nil && p.installed.EverDeployed {
		revision.SetStatus(common.StatusPendingUpgrade, "Preparing upgrade")
	}
	isRetry := p.begun
	p.begun = true
	err := p.storage().Create(revision)
	if errors.Is(err, driver.ErrReleaseExists) && !isRetry {
		return fmt.Errorf("someone else has made revision %d since the plan; plan again", revision.Version)
	}
	if err != nil && !errors.Is(err, driver.ErrReleaseExists) {
		return kubeapi.Classify(err)
	}
	wasInterrupted := func(status common.Status) bool { return status.IsPending() || status == common.StatusUninstalling }
	return p.markEarlier(wasInterrupted, common.StatusFailed)
}

// fail records why the revision was not deployed, so that the helm command does not take it for one in progress.
func (p *Plan) fail(cause error) error {
	p.revision.SetStatus(common.StatusFailed, "Failed: "+p.Secrets.Message(cause.Error()))
	return p.store(p.revision)
}

// finish marks the new revision as deployed last, since a run that is killed before then must be done again.
func (p *Plan) finish(ctx context.Context) error {
	wasDeployed := func(status common.Status) bool { return status == common.StatusDeployed }
	if err := p.markEarlier(wasDeployed, common.StatusSuperseded); err != nil {
		return err
	}
	description := "Install complete"
	if p.installed != nil && p.installed.EverDeployed {
		description = "Upgrade complete"
	}
	p.revision.SetStatus(common.StatusDeployed, description)
	if err := p.store(p.revision); err != nil {
		return err
	}
	if p.revision.Version <= historyLength {
		return nil
	}
	return p.trimHistory(ctx, historyLength)
}

// markEarlier gives some of the earlier revisions another status.
func (p *Plan) markEarlier(chosen func(common.Status) bool, status common.Status) error {
	if p.installed == nil {
		return nil
	}
	for _, earlier := range p.installed.revisions {
		if !chosen(earlier.Info.Status) {
			continue
		}
		// It is a copy, so that a retry after a failed write finds the revision as it was.
		marked := *earlier
		marked.Info = new(*earlier.Info)
		marked.Info.Status = status
		if status == common.StatusFailed {
			marked.Info.Description = "Interrupted while " + earlier.Info.Status.String()
		}
		if err := p.store(&marked); err != nil {
			return err
		}
	}
	return nil
}

// updateOrigin adds to a deployed revision what has changed that is no part of its rendering.
func (p *Plan) updateOrigin() error {
	if reflect.DeepEqual(p.origin, p.installed.Origin) {
		return nil
	}
	last := p.installed.revisions[0]
	if err := setOrigin(last, p.origin); err != nil {
		return err
	}
	return p.store(last)
}

// trimHistory deletes every revision except the newest few. The newest goes last, since it says who owns the release.
func (p *Plan) trimHistory(ctx context.Context, kept int) error {
	all, err := p.release.Client.SecretNames(ctx, p.release.Namespace, "owner=helm,name="+p.release.Name)
	if err != nil {
		return err
	}
	number := func(secret metav1.ObjectMeta) int {
		version, _ := strconv.Atoi(secret.Labels["version"]) // Helm wrote it.
		return version
	}
	slices.SortFunc(all, func(a, b metav1.ObjectMeta) int { return number(a) - number(b) })
	for _, secret := range all[:max(0, len(all)-kept)] {
		if err := p.secretClient().Delete(ctx, secret.Name, metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
			return kubeapi.Classify(err)
		}
	}
	return nil
}
