package kubeapi

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"slices"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	rbac "k8s.io/client-go/applyconfigurations/rbac/v1"

	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/state/files"
)

const (
	// kubeadmGroup gets any node's certificate that it asks for, because kubeadm binds it to the controller manager's approval.
	kubeadmGroup = "system:bootstrappers:kubeadm:default-node-token"
	// workerGroup may ask for a certificate, and only ApproveJoins grants one.
	workerGroup = "system:bootstrappers:planner"
	// workerRole names the roles of workerGroup, and their bindings.
	workerRole     = "planner:joining-workers"
	nodeUserPrefix = "system:node:"
)

// A Joiner is a machine that has proved who it is.
type Joiner struct {
	// Instance tells it from any other machine that had its Node's name.
	Instance, Node string
	Role           nodeconfig.Role
}

// groups returns those of the machine's token.
//
// A control plane holds the CA's key, so limiting its token would limit nothing. It must also finish its join if planner dies,
// since by then it has a vote in etcd.
func (j Joiner) groups() []string {
	if j.Role == nodeconfig.ControlPlane {
		return []string{kubeadmGroup}
	}
	return []string{workerGroup, groupEntitledTo(nodeUserPrefix + j.Node)}
}

// groupEntitledTo returns the group that may have a user's certificate. It has a hash, since a token's group cannot have a dot.
func groupEntitledTo(user string) string { return workerGroup + ":" + files.Hash([]byte(user)) }

// allowWorkers grants what `kubeadm join` and a new kubelet need. Each join grants it again, since a restore may have undone it.
func (c *Client) allowWorkers(ctx context.Context) error {
	readNode := rbac.PolicyRule().WithAPIGroups("").WithResources("nodes").WithVerbs("get")
	askForCertificate := rbac.PolicyRule().WithAPIGroups(certificatesv1.GroupName).WithResources("certificatesigningrequests").
		WithVerbs("create", "get", "list", "watch")
	readSettings := rbac.PolicyRule().WithAPIGroups("").WithResources("configmaps").WithVerbs("get").
		WithResourceNames("kubeadm-config", "kubelet-config", kubeProxy)
	workers := rbac.Subject().WithAPIGroup(rbacv1.GroupName).WithKind(rbacv1.GroupKind).WithName(workerGroup)
	role := func(kind string) *rbac.RoleRefApplyConfiguration {
		return rbac.RoleRef().WithAPIGroup(rbacv1.GroupName).WithKind(kind).WithName(workerRole)
	}

	const namespace = metav1.NamespaceSystem
	api := c.kube.RbacV1()
	options := metav1.ApplyOptions{FieldManager: "planner-join", Force: true}
	if _, err := api.ClusterRoles().Apply(ctx, rbac.ClusterRole(workerRole).WithRules(readNode, askForCertificate), options); err != nil {
		return err
	}
	clusterBinding := rbac.ClusterRoleBinding(workerRole).WithRoleRef(role("ClusterRole")).WithSubjects(workers)
	if _, err := api.ClusterRoleBindings().Apply(ctx, clusterBinding, options); err != nil {
		return err
	}
	if _, err := api.Roles(namespace).Apply(ctx, rbac.Role(workerRole, namespace).WithRules(readSettings), options); err != nil {
		return err
	}
	binding := rbac.RoleBinding(workerRole, namespace).WithRoleRef(role("Role")).WithSubjects(workers)
	_, err := api.RoleBindings(namespace).Apply(ctx, binding, options)
	return err
}

// ApproveJoins answers the workers that have asked for a kubelet's certificate with their join token.
// It approves a request for the name that the token was made for, and denies any other.
func (c *Client) ApproveJoins(ctx context.Context) error {
	api := c.kube.CertificatesV1().CertificateSigningRequests()
	ofKubelets := metav1.ListOptions{FieldSelector: "spec.signerName=" + certificatesv1.KubeAPIServerClientKubeletSignerName}
	requests, err := api.List(ctx, ofKubelets)
	if err != nil {
		return Classify(err)
	}
	var errs []error
	for _, request := range requests.Items {
		if len(request.Status.Conditions) > 0 || !slices.Contains(request.Spec.Groups, workerGroup) {
			continue
		}
		request.Status.Conditions = append(request.Status.Conditions, judge(request.Spec))
		_, err := api.UpdateApproval(ctx, request.Name, &request, metav1.UpdateOptions{})
		// After a conflict, someone else has answered it, or the next call will.
		if !apierrors.IsConflict(err) {
			errs = append(errs, unlessMissing(err))
		}
	}
	return errors.Join(errs...)
}

// judge goes by the request's groups, which the API server has copied from the token.
// The signer checks the rest: that the certificate is a kubelet's, with no other group, name or use.
func judge(request certificatesv1.CertificateSigningRequestSpec) certificatesv1.CertificateSigningRequestCondition {
	if slices.Contains(request.Groups, groupEntitledTo(commonName(request.Request))) {
		return certificatesv1.CertificateSigningRequestCondition{
			Type:    certificatesv1.CertificateApproved,
			Status:  corev1.ConditionTrue,
			Reason:  "OwnName",
			Message: "The join token was made for this node.",
		}
	}
	return certificatesv1.CertificateSigningRequestCondition{
		Type:    certificatesv1.CertificateDenied,
		Status:  corev1.ConditionTrue,
		Reason:  "AnotherName",
		Message: "The join token was made for another node.",
	}
}

// commonName returns "" for a request that cannot be read. Like the signer, it reads only the first block.
func commonName(request []byte) string {
	block, _ := pem.Decode(request)
	if block == nil {
		return ""
	}
	parsed, err := x509.ParseCertificateRequest(block.Bytes)
	if err != nil {
		return ""
	}
	return parsed.Subject.CommonName
}
