package objects

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/metadata"

	"github.com/planner/planner/internal/kube/kubeapi"
	"github.com/planner/planner/internal/kube/redact"
)

// FoldStringData does to a Secret what the server would, which keeps no stringData to compare with.
// A value that is no text stays where it is, for the server to refuse.
func FoldStringData(o *Object) {
	plain, _ := o.Object["stringData"].(mapping)
	if KeyOf(o).GroupKind != Secret || plain == nil {
		return
	}
	data, _ := o.Object["data"].(mapping)
	if data == nil {
		data = mapping{}
	}
	for key, value := range plain {
		if text, ok := value.(string); ok || value == nil {
			data[key] = base64.StdEncoding.EncodeToString([]byte(text))
			delete(plain, key)
		}
	}
	o.Object["data"] = data
	if len(plain) == 0 {
		delete(o.Object, "stringData")
	}
}

// SecretTexts returns the values of a Secret, decoded, or nothing for another kind.
func SecretTexts(o *Object) []string {
	if KeyOf(o).GroupKind != Secret {
		return nil
	}
	texts := redact.Texts(o.Object["stringData"])
	for _, encoded := range redact.Texts(o.Object["data"]) {
		if decoded, err := base64.StdEncoding.DecodeString(encoded); err == nil {
			encoded = string(decoded)
		}
		texts = append(texts, encoded)
	}
	return texts
}

// SecretNames lists Secrets without their data, which for a release's revisions is large.
func (c *Client) SecretNames(ctx context.Context, namespace, selector string) ([]metav1.ObjectMeta, error) {
	client, err := metadata.NewForConfig(c.Config)
	if err != nil {
		return nil, err
	}
	secrets := client.Resource(corev1.SchemeGroupVersion.WithResource("secrets")).Namespace(namespace)
	listed, err := secrets.List(ctx, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return nil, kubeapi.Classify(fmt.Errorf("listing Secrets: %w", err))
	}
	names := make([]metav1.ObjectMeta, len(listed.Items))
	for i, item := range listed.Items {
		names[i] = item.ObjectMeta
	}
	return names, nil
}

// withoutSecrets takes the values of a Secret out of an error about it, which keeps its status.
func withoutSecrets(err error, o *Object) error {
	if err == nil || KeyOf(o).GroupKind != Secret {
		return err
	}
	texts := SecretTexts(o)
	for name, value := range o.Object {
		if name != "apiVersion" && name != "kind" && name != "metadata" && name != "data" {
			texts = append(texts, redact.Texts(value)...)
		}
	}
	marks, _ := o.Object["metadata"].(mapping)
	texts = append(texts, redact.Texts(list{marks["labels"], marks["annotations"]})...)
	// The object's own name may be in its labels too, and is no secret.
	secrets := redact.Containing(texts...).Except(o.GetName(), o.GetNamespace())
	status, isStatus := errors.AsType[*apierrors.StatusError](err)
	if !isStatus {
		return secrets.Error(err)
	}
	cleaned := *status
	cleaned.ErrStatus.Message = secrets.Message(fmt.Sprint(err))
	cleaned.ErrStatus.Details = nil
	return &cleaned
}
