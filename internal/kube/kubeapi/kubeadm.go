package kubeapi

import (
	"context"
	"errors"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/tools/clientcmd"
	clientapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/planner/planner/internal/node/nodeconfig"
)

const kubeProxy = "kube-proxy"

// PublishSettings puts a control plane's settings and CAs where `kubeadm join` reads them, in place of the first control plane's.
func (c *Client) PublishSettings(ctx context.Context, clusterConfig []byte, server, bundle string) error {
	cluster := &clientapi.Cluster{Server: server, CertificateAuthorityData: []byte(bundle)}
	info, err := clientcmd.Write(clientapi.Config{Clusters: map[string]*clientapi.Cluster{"": cluster}})
	if err != nil {
		return err
	}
	return Classify(errors.Join(
		c.setConfigKey(ctx, metav1.NamespaceSystem, "kubeadm-config", "ClusterConfiguration", clusterConfig),
		c.setConfigKey(ctx, metav1.NamespacePublic, "cluster-info", "kubeconfig", info),
	))
}

// AllowKubeletAccess lets the API servers reach the kubelets, as `kubectl logs` and `exec` need.
//
// A newer kubeadm, as in 1.36.3, no longer makes an API server's certificate an administrator's. It makes this binding
// in its place, but only as it starts or upgrades a cluster, and planner upgrades by joining new control planes.
func (c *Client) AllowKubeletAccess(ctx context.Context) error {
	_, err := c.kube.RbacV1().ClusterRoleBindings().Create(ctx, &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: "kubeadm:apiserver-kubelet-client"},
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: "system:kubelet-api-admin"},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: "kube-apiserver-kubelet-client"}},
	}, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return Classify(err)
}

func (c *Client) setConfigKey(ctx context.Context, namespace, name, key string, value []byte) error {
	configMaps := c.kube.CoreV1().ConfigMaps(namespace)
	configMap, err := configMaps.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	configMap.Data[key] = string(value)
	_, err = configMaps.Update(ctx, configMap, metav1.UpdateOptions{})
	return err
}

// ProxyImage returns kube-proxy's image, or "" if the cluster has no kube-proxy.
func (c *Client) ProxyImage(ctx context.Context) (nodeconfig.Image, error) {
	proxy, err := c.kube.AppsV1().DaemonSets(metav1.NamespaceSystem).Get(ctx, kubeProxy, metav1.GetOptions{})
	if err != nil {
		return "", unlessMissing(err)
	}
	return nodeconfig.Image(proxy.Spec.Template.Spec.Containers[0].Image), nil
}

// MoveProxy gives kube-proxy an image, and restarts it on some Nodes.
// The other Nodes keep their old image until they are replaced, as they do their kubelet.
func (c *Client) MoveProxy(ctx context.Context, image nodeconfig.Image, nodes []string) error {
	sets := c.kube.AppsV1().DaemonSets(metav1.NamespaceSystem)
	proxy, err := sets.Get(ctx, kubeProxy, metav1.GetOptions{})
	if err != nil {
		return Classify(err)
	}
	if container := &proxy.Spec.Template.Spec.Containers[0]; container.Image != string(image) {
		container.Image = string(image)
		proxy.Spec.UpdateStrategy = appsv1.DaemonSetUpdateStrategy{Type: appsv1.OnDeleteDaemonSetStrategyType}
		if _, err := sets.Update(ctx, proxy, metav1.UpdateOptions{FieldManager: "planner"}); err != nil {
			return Classify(err)
		}
	}
	pods := c.kube.CoreV1().Pods(metav1.NamespaceSystem)
	running, err := pods.List(ctx, metav1.ListOptions{LabelSelector: "k8s-app=" + kubeProxy})
	if err != nil {
		return Classify(err)
	}
	for _, pod := range running.Items {
		if slices.Contains(nodes, pod.Spec.NodeName) && pod.Spec.Containers[0].Image != string(image) {
			err = errors.Join(err, unlessMissing(pods.Delete(ctx, pod.Name, metav1.DeleteOptions{})))
		}
	}
	return err
}

// MoveDNS gives CoreDNS a preloaded image, or else has kubeadm move it. kubeadm refuses to touch a version that it does not know.
func (c *Client) MoveDNS(ctx context.Context, preloaded nodeconfig.Image, kubeadm func() error) error {
	if preloaded == "" {
		return kubeadm()
	}
	deployments := c.kube.AppsV1().Deployments(metav1.NamespaceSystem)
	dns, err := deployments.Get(ctx, "coredns", metav1.GetOptions{})
	if err == nil && dns.Spec.Template.Spec.Containers[0].Image != string(preloaded) {
		dns.Spec.Template.Spec.Containers[0].Image = string(preloaded)
		_, err = deployments.Update(ctx, dns, metav1.UpdateOptions{FieldManager: "planner"})
	}
	return unlessMissing(err)
}

// GuardDNS gives CoreDNS a disruption budget, which kubeadm does not.
// Both its pods start on the first node, and one drain would take them together.
func (c *Client) GuardDNS(ctx context.Context) error {
	_, err := c.kube.PolicyV1().PodDisruptionBudgets(metav1.NamespaceSystem).Create(ctx, &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Name: "coredns"},
		Spec: policyv1.PodDisruptionBudgetSpec{
			Selector:       &metav1.LabelSelector{MatchLabels: map[string]string{"k8s-app": "kube-dns"}},
			MaxUnavailable: new(intstr.FromInt32(1)), UnhealthyPodEvictionPolicy: new(policyv1.AlwaysAllow),
		},
	}, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return Classify(err)
}
