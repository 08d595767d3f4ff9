---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: plannedclusters.planner.planner.github.io
spec:
  group: planner.planner.github.io
  names:
    kind: PlannedCluster
    listKind: PlannedClusterList
    plural: plannedclusters
    shortNames:
    - plc
    singular: plannedcluster
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Drifted")].status
      name: Drifted
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.plan.id
      name: Plan
      type: string
    - jsonPath: .status.plan.summary
      name: Changes
      type: string
    - jsonPath: .status.lastPlannedAt
      name: Planned
      type: date
    - jsonPath: .spec.autoApply
      name: Auto
      priority: 1
      type: boolean
    - jsonPath: .status.lastPlannedRevision
      name: Revision
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: A PlannedCluster is a cluster that planner keeps true to its
          spec. Deleting it never destroys the cluster.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: A PlannedClusterSpec says where a cluster's input is, and
              what the controller may do about its plans.
            properties:
              approvedPlan:
                description: ApprovedPlan is the status.plan.id of a plan to apply.
                  Changing it during that apply stops the apply.
                maxLength: 64
                type: string
              autoApply:
                description: AutoApply applies every plan that destroys nothing.
                type: boolean
              credentials:
                description: Credentials are all that the cluster is reached with.
                properties:
                  role:
                    description: Role is the ARN of a role that the controller's --allow-role
                      lists for this namespace.
                    maxLength: 2048
                    type: string
                  secretRefs:
                    description: |-
                      SecretRefs name Secrets in this namespace. Each key is a variable, and a later Secret's key overrides an earlier one's.
                      The key kubeconfig is the login of an existing cluster.
                    items:
                      description: A Reference names an object in the resource's own
                        namespace.
                      properties:
                        name:
                          maxLength: 253
                          pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                          type: string
                      required:
                      - name
                      type: object
                    maxItems: 16
                    type: array
                type: object
              dependsOn:
                description: DependsOn names the PlannedClusters of this namespace
                  that must be ready before a plan of this one is applied.
                items:
                  description: A Reference names an object in the resource's own namespace.
                  properties:
                    name:
                      maxLength: 253
                      pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                      type: string
                  required:
                  - name
                  type: object
                maxItems: 64
                type: array
              interval:
                description: Interval is the time between plans. The default is 10m.
                pattern: ^([0-9]{1,5}(\.[0-9]+)?(s|m|h)){1,3}$
                type: string
                x-kubernetes-validations:
                - message: must be at least 1s
                  rule: duration(self) >= duration('1s')
              path:
                description: Path is a folder of the source that has a cluster.yaml,
                  or a file. The default is the source's root.
                maxLength: 1024
                type: string
              retryInterval:
                description: RetryInterval is the longest wait after a failure. The
                  default is the interval.
                pattern: ^([0-9]{1,5}(\.[0-9]+)?(s|m|h)){1,3}$
                type: string
                x-kubernetes-validations:
                - message: must be at least 1s
                  rule: duration(self) >= duration('1s')
              sourceRef:
                description: SourceRef names what holds the input, in this namespace.
                properties:
                  kind:
                    description: A SourceKind is a kind of object that holds input.
                    enum:
                    - ConfigMap
                    - GitRepository
                    - OCIRepository
                    - Bucket
                    type: string
                  name:
                    maxLength: 253
                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                    type: string
                required:
                - kind
                - name
                type: object
              suspend:
                description: Suspend stops plans and applies, including an apply that
                  is running.
                type: boolean
            required:
            - sourceRef
            type: object
          status:
            default:
              observedGeneration: -1
            description: A PlannedClusterStatus is what the controller last found,
              and what it is doing.
            properties:
              applying:
                description: Applying is set from when an apply is due until it has
                  ended.
                properties:
                  consent:
                    description: Consent is why the plan may be applied.
                    enum:
                    - Approval
                    - AutoApply
                    - NoChanges
                    type: string
                  id:
                    description: ID is that of the plan.
                    type: string
                  record:
                    description: Record is the plan, compressed, with a keyed code
                      in place of each value.
                    format: byte
                    type: string
                  startedAt:
                    description: StartedAt is set just before the first write.
                    format: date-time
                    type: string
                required:
                - consent
                - id
                - record
                type: object
              certificatesExpireAt:
                description: CertificatesExpireAt is when the first of the cluster's
                  CAs and control-plane certificates ends.
                format: date-time
                type: string
              clusterKeys:
                description: ClusterKeys are hashes by which two resources that name
                  one cluster are found.
                items:
                  type: string
                type: array
              conditions:
                description: Conditions are Ready, Reconciling, Stalled, Drifted and
                  Approved.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              lastAppliedAt:
                description: LastAppliedAt is when that apply ended.
                format: date-time
                type: string
              lastAppliedPlan:
                description: LastAppliedPlan is the ID of the last plan that was applied.
                type: string
              lastAppliedRevision:
                description: LastAppliedRevision is the source's revision that it
                  applied.
                type: string
              lastAttempt:
                description: LastAttempt is the last apply to end, until the cluster
                  is seen to be ready.
                properties:
                  count:
                    description: |-
                      Count is how many applies in a row have left the cluster not ready. Each doubles the wait for the next automatic one.
                      A change to the spec or the input sets it back to zero.
                    type: integer
                  endedAt:
                    description: EndedAt is when it ended.
                    format: date-time
                    type: string
                  failure:
                    description: Failure says why an apply that had begun to write
                      did not finish.
                    type: string
                  id:
                    description: ID is that of the plan.
                    type: string
                required:
                - endedAt
                - id
                type: object
              lastHandledReconcileAt:
                description: LastHandledReconcileAt is the last value of the annotation
                  reconcile.fluxcd.io/requestedAt that has been acted on.
                type: string
              lastPlannedAt:
                description: LastPlannedAt is when a plan was last recorded. Plans
                  that find nothing new are recorded once an hour.
                format: date-time
                type: string
              lastPlannedRevision:
                description: LastPlannedRevision is the source's revision that the
                  latest plan was made from.
                type: string
              lastSnapshotAt:
                description: LastSnapshotAt is when the newest snapshot of etcd was
                  taken.
                format: date-time
                type: string
              observedGeneration:
                description: ObservedGeneration is the generation that the conditions
                  speak of.
                format: int64
                type: integer
              plan:
                description: Plan is the latest plan.
                properties:
                  changes:
                    description: Changes is how many there are.
                    type: integer
                  destructive:
                    description: Destructive says that the plan destroys something,
                      so that autoApply leaves it.
                    type: boolean
                  id:
                    description: ID is what spec.approvedPlan takes. A plan has one
                      if it has changes and can be applied.
                    type: string
                  incomplete:
                    description: Incomplete says that a part of the cluster could
                      not be read.
                    type: boolean
                  losses:
                    description: Losses name what it destroys. If there are too many,
                      the last entry counts the rest.
                    items:
                      type: string
                    type: array
                  summary:
                    description: Summary counts the changes, in words.
                    type: string
                  text:
                    description: Text is the plan as `planner plan` prints it.
                    type: string
                  truncated:
                    description: Truncated says that the text was too long, and has
                      been cut.
                    type: boolean
                  warnings:
                    description: Warnings are those that `planner plan` prints.
                    items:
                      type: string
                    type: array
                required:
                - summary
                type: object
              planSerial:
                description: PlanSerial counts the plans that have had an ID. It goes
                  into each ID, so that none is used twice.
                format: int64
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
