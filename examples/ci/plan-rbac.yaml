# Lets the user ci-plan read what planner manages, and try changes without making them.
# Apply this with kubectl: that user could not plan the two policies.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: ci-plan
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: ["*"], apiVersions: ["*"], resources: ["*/*"], operations: ["*"]}
  matchConditions:
    - {name: user, expression: "request.userInfo.username == 'ci-plan'"}
  validations:
    - {expression: request.dryRun, message: ci-plan may only make dry runs}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: ci-plan
spec:
  policyName: ci-plan
  validationActions: [Deny]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: ci-plan
rules:
  # Not "*": that has pods/exec and nodes/proxy, which lead to a control plane's keys.
  - apiGroups: [""]
    resources: [configmaps, limitranges, namespaces, persistentvolumeclaims, persistentvolumes, pods, resourcequotas, secrets, serviceaccounts, services]
    verbs: [get, list, create, patch]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list]
  # Add the groups of your own kinds.
  - apiGroups:
      - apiextensions.k8s.io
      - apps
      - autoscaling
      - batch
      - karpenter.k8s.aws
      - karpenter.sh
      - kustomize.toolkit.fluxcd.io
      - networking.k8s.io
      - policy
      - scheduling.k8s.io
      - source.toolkit.fluxcd.io
      - storage.k8s.io
    resources: ["*"]
    verbs: [get, list, create, patch]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: ["*"]
    verbs: [get, list, create, patch, bind, escalate]
  # Only to read: no admission policy governs these, so the right to patch them could lift the one above.
  - apiGroups: [admissionregistration.k8s.io]
    resources: ["*"]
    verbs: [get, list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: ci-plan
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: ci-plan}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: ci-plan}
