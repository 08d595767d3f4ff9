package controller

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/cluster"
	v1 "github.com/planner/planner/internal/controller/api/v1"
	"github.com/planner/planner/internal/text/terminal"
	"github.com/planner/planner/targets/cloud"
	"github.com/planner/planner/targets/dryrun"
)

// These bound the size of a status.
const (
	maxMessage  = 4 << 10
	maxPlanText = 64 << 10
	maxItem     = 512
	maxItems    = 100
)

// A finding is a plan that has just been made.
type finding struct {
	*input
	plan   *cluster.Plan
	sealed cloud.Sealed
}

// obstacles returns why no approval could have the plan applied, or nil.
func (f *finding) obstacles() error {
	return cloud.Approval{Plan: f.plan.Plan, Destructive: true}.Check()
}

// describe puts the plan in a resource's status.
func (f *finding) describe(resource *v1.PlannedCluster) {
	status := &resource.Status
	losses := f.plan.Losses()
	described := &v1.Plan{
		Summary:     summarize(f.plan.Plan, len(losses)),
		Changes:     len(f.plan.Plan.All()),
		Destructive: len(losses) > 0,
		Losses:      f.cleanList(losses),
		Incomplete:  f.plan.Plan.Incomplete(),
		Warnings:    f.cleanList(f.plan.Warnings),
	}
	if described.Changes > 0 {
		described.Text, described.Truncated = f.text()
	}
	if described.Changes > 0 && f.obstacles() == nil {
		described.ID = f.identify(status)
	}
	if status.LastPlannedRevision != f.revision {
		resetAttempts(status)
	}
	status.Plan = described
	status.LastPlannedAt = new(metav1.Now())
	status.LastPlannedRevision = f.revision

	switch {
	case described.Incomplete:
		setCondition(resource, v1.DriftedCondition, metav1.ConditionTrue, v1.UnreachableReason, described.Summary)
	case described.Changes > 0:
		setCondition(resource, v1.DriftedCondition, metav1.ConditionTrue, v1.DriftDetectedReason, described.Summary)
	default:
		setCondition(resource, v1.DriftedCondition, metav1.ConditionFalse, v1.NoDriftReason, described.Summary)
	}
}

// identify returns the plan's ID. That stays for as long as each plan is the same as the one before, and never comes back.
func (f *finding) identify(status *v1.PlannedClusterStatus) string {
	idAt := func(serial int64) string {
		code := hmac.New(sha256.New, f.key)
		fmt.Fprintf(code, "%d %x", serial, f.sealed.Digest)
		return hex.EncodeToString(code.Sum(nil)[:8])
	}
	// The letter keeps YAML from reading an ID as a number.
	const prefix = "p"
	if status.Plan == nil || status.Plan.ID != prefix+idAt(status.PlanSerial) {
		status.PlanSerial++
	}
	return prefix + idAt(status.PlanSerial)
}

func summarize(plan engine.Plan, losses int) string {
	counts := map[engine.Action]int{}
	for _, change := range plan.All() {
		counts[change.Action]++
	}
	var parts []string
	for _, action := range []engine.Action{engine.Create, engine.Update, engine.Replace, engine.Delete} {
		if counts[action] > 0 {
			parts = append(parts, fmt.Sprintf("%d to %s", counts[action], action))
		}
	}
	if losses > 0 {
		parts = append(parts, fmt.Sprintf("%d destructive", losses))
	}
	if len(parts) == 0 {
		return "No changes"
	}
	return strings.Join(parts, ", ")
}

// text returns the fullest form of the plan that fits. Both forms start with what is lost.
func (f *finding) text() (_ string, truncated bool) {
	var text strings.Builder
	for _, verbose := range []bool{true, false} {
		text.Reset()
		_ = f.plan.WriteOutline(&text, dryrun.TextOptions{Verbose: verbose}) // A Builder does not fail.
		if text.Len() <= maxPlanText {
			break
		}
	}
	whole := f.credentials.Redact(text.String())
	return cut(whole, maxPlanText), len(whole) > maxPlanText
}

// clean makes a text fit to be shown. It is cut last, since half a secret would not be recognised.
func (in *input) clean(text string, limit int) string {
	return cut(terminal.Lines(in.credentials.Redact(text)), limit)
}

func (in *input) cleanList(items []string) (cleaned []string) {
	for _, item := range items[:min(len(items), maxItems)] {
		cleaned = append(cleaned, in.clean(item, maxItem))
	}
	if len(items) > maxItems {
		cleaned = append(cleaned, fmt.Sprintf("and %d more", len(items)-maxItems))
	}
	return cleaned
}

// cut also drops what is not UTF-8, which the API server would change.
func cut(text string, limit int) string {
	const mark = "..."
	if len(text) > limit {
		text = text[:limit-len(mark)] + mark
	}
	return strings.ToValidUTF8(text, "")
}

// noteDates records when the first certificate ends, and when the last snapshot was taken.
func noteDates(resource *v1.PlannedCluster, status cluster.Status) {
	var ends []time.Time
	for _, keyset := range status.Keysets {
		ends = append(ends, keyset.Expires)
	}
	for _, machine := range status.Machines {
		ends = append(ends, machine.CertificatesExpire)
	}
	var first time.Time
	if ends = slices.DeleteFunc(ends, time.Time.IsZero); len(ends) > 0 {
		first = slices.MinFunc(ends, time.Time.Compare)
	}
	resource.Status.CertificatesExpireAt = asStored(first)
	resource.Status.LastSnapshotAt = asStored(status.LastSnapshot)
}

// asStored drops the fraction of a second, as the API server does, so that the same time is no news.
func asStored(at time.Time) *metav1.Time {
	if at.IsZero() {
		return nil
	}
	return &metav1.Time{Time: at.Truncate(time.Second)}
}
