package controller

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/planner/planner/internal/controller/api/v1"
	"github.com/planner/planner/internal/testing/testrig"
)

func TestAResourceThatHasAppliedKeepsItsCluster(t *testing.T) {
	now := metav1.Now()
	older := &v1.PlannedCluster{ObjectMeta: metav1.ObjectMeta{CreationTimestamp: metav1.NewTime(now.Add(-time.Hour))}}
	younger := &v1.PlannedCluster{ObjectMeta: metav1.ObjectMeta{CreationTimestamp: now}}
	order := func() []bool { return []bool{comesFirst(older, younger), comesFirst(younger, older)} }

	testrig.Equal(t, "while neither has applied", order(), []bool{true, false})
	younger.Status.LastAppliedAt = &now
	testrig.Equal(t, "once the younger has", order(), []bool{false, true})
	older.Status.LastAppliedAt = &now
	testrig.Equal(t, "once both have", order(), []bool{true, false})
}
