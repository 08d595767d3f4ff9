package kubeapi

import (
	"context"
	"reflect"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// policyAccessName names the ClusterRole, and its binding, with which nodes read what they need to enforce NetworkPolicy.
const policyAccessName = "planner:network-policy"

// policyAccess is what that role and its binding say. The part of an object that is missing is zero.
type policyAccess struct {
	Rules    []rbacv1.PolicyRule
	Role     string
	Subjects []rbacv1.Subject
}

// wantedPolicyAccess lets every kubelet's credential follow the three kinds that rules are made from, and write nothing.
func wantedPolicyAccess() policyAccess {
	follow := []string{"list", "watch"}
	return policyAccess{
		Rules: []rbacv1.PolicyRule{
			{APIGroups: []string{""}, Resources: []string{"namespaces", "pods"}, Verbs: follow},
			{APIGroups: []string{"networking.k8s.io"}, Resources: []string{"networkpolicies"}, Verbs: follow},
		},
		Role:     policyAccessName,
		Subjects: []rbacv1.Subject{{APIGroup: rbacv1.GroupName, Kind: rbacv1.GroupKind, Name: "system:nodes"}},
	}
}

func (c *Client) readPolicyAccess(ctx context.Context) (access policyAccess, _ error) {
	role, err := c.kube.RbacV1().ClusterRoles().Get(ctx, policyAccessName, metav1.GetOptions{})
	if err := unlessMissing(err); err != nil {
		return access, err
	}
	binding, err := c.kube.RbacV1().ClusterRoleBindings().Get(ctx, policyAccessName, metav1.GetOptions{})
	if err := unlessMissing(err); err != nil {
		return access, err
	}
	return policyAccess{Rules: role.Rules, Role: binding.RoleRef.Name, Subjects: binding.Subjects}, nil
}

// GrantPolicyAccess makes the role and its binding, or puts them back as they should be. It writes only the one that differs.
func (c *Client) GrantPolicyAccess(ctx context.Context) error {
	present, err := c.readPolicyAccess(ctx)
	if err != nil {
		return err
	}
	wanted := wantedPolicyAccess()
	name := metav1.ObjectMeta{Name: policyAccessName}
	// RBAC's kinds take an update of an object that does not exist for a create.
	options := metav1.UpdateOptions{FieldManager: "planner"}
	if !reflect.DeepEqual(present.Rules, wanted.Rules) {
		role := &rbacv1.ClusterRole{ObjectMeta: name, Rules: wanted.Rules}
		if _, err := c.kube.RbacV1().ClusterRoles().Update(ctx, role, options); err != nil {
			return Classify(err)
		}
	}
	if present.Role == wanted.Role && slices.Equal(present.Subjects, wanted.Subjects) {
		return nil
	}
	bindings := c.kube.RbacV1().ClusterRoleBindings()
	if present.Role != "" && present.Role != wanted.Role { // a binding's role cannot change
		if err := unlessMissing(bindings.Delete(ctx, policyAccessName, metav1.DeleteOptions{})); err != nil {
			return err
		}
	}
	role := rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: wanted.Role}
	_, err = bindings.Update(ctx, &rbacv1.ClusterRoleBinding{ObjectMeta: name, RoleRef: role, Subjects: wanted.Subjects}, options)
	return Classify(err)
}
