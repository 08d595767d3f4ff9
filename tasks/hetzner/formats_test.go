package hetzner

import (
	"testing"

	"github.com/planner/planner/internal/testing/testrig"
)

func TestRecordsOfVersion1OpenWhole(t *testing.T) {
	testrig.OpensWhole(t, groupRecords.Row("web"))
}
