package helm

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"slices"

	"helm.sh/helm/v4/pkg/release/common"
	release "helm.sh/helm/v4/pkg/release/v1"
	"helm.sh/helm/v4/pkg/storage/driver"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/planner/planner/internal/kube/kubeapi"
)

// A history is some of a release's revisions, newest first.
type history []*release.Release

func wasDeployed(revision *release.Release) bool {
	return revision.Info.Status == common.StatusDeployed || revision.Info.Status == common.StatusSuperseded
}

// deployedLabel remembers what an uninstall that is cut short would hide, since it overwrites the status.
const deployedLabel = "planner/was-deployed"

// isSound reports whether the last revision is deployed.
func (h history) isSound() bool { return len(h) > 0 && h[0].Info.Status == common.StatusDeployed }

// current returns the revisions whose objects may exist: the last that was deployed, and each attempt since.
func (h history) current() history {
	for i, revision := range h {
		if revision.Info.Status == common.StatusUninstalled {
			return h[:i]
		}
		if wasDeployed(revision) {
			return h[:i+1]
		}
	}
	return h
}

func (h history) everDeployed() bool {
	return slices.ContainsFunc(h.current(), func(revision *release.Release) bool {
		return wasDeployed(revision) || revision.Labels[deployedLabel] != ""
	})
}

// recentHistory leaves out the superseded revisions, which are large, unless it needs them to tell how the release stands.
func (r Release) recentHistory(ctx context.Context) (history, error) {
	revisions, err := r.readHistory(ctx, ",status!="+common.StatusSuperseded.String())
	if err != nil || (revisions.isSound() && isPlanners(revisions[0])) {
		return revisions, err
	}
	return r.readHistory(ctx, "")
}

func (r Release) readHistory(ctx context.Context, moreLabels string) (history, error) {
	options := metav1.ListOptions{LabelSelector: "owner=helm,name=" + r.Name + moreLabels}
	secrets, err := r.Client.Typed.CoreV1().Secrets(r.Namespace).List(ctx, options)
	if err != nil {
		return nil, kubeapi.Classify(err)
	}
	var revisions history
	for _, secret := range secrets.Items {
		revision, err := decodeRevision(secret)
		if err != nil {
			return nil, fmt.Errorf("the Secret %s/%s does not hold a revision that can be read: %w", secret.Namespace, secret.Name, err)
		}
		revisions = append(revisions, revision)
	}
	slices.SortFunc(revisions, func(a, b *release.Release) int { return b.Version - a.Version })
	return revisions, nil
}

// decodeRevision is not Helm's, which rounds large numbers, and passes over a revision that it cannot read.
func decodeRevision(secret corev1.Secret) (*release.Release, error) {
	unzipped, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, bytes.NewReader(secret.Data["release"])))
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(unzipped)
	if err != nil {
		return nil, err
	}
	var revision release.Release
	if err := decodeExactly(data, &revision); err != nil {
		return nil, err
	}
	if revision.Info == nil || revision.Chart == nil || revision.Chart.Metadata == nil {
		return nil, errors.New("it lacks its status or its chart")
	}
	asHelmNumbers(revision.Config)
	revision.Labels = secret.Labels
	for _, name := range driver.GetSystemLabels() {
		if name != "createdAt" { // Helm sets the others again with each write.
			delete(revision.Labels, name)
		}
	}
	return &revision, nil
}
