package aws

import (
	"testing"

	"github.com/planner/planner/internal/node/join"
	"github.com/planner/planner/internal/testing/testrig"
)

func TestRecordsOfVersion1OpenWhole(t *testing.T) {
	testrig.OpensWhole(t, placementRecord)
	testrig.OpensWhole(t, imageRecord)
	testrig.OpensWhole(t, intents.Row("aws.VPC/main"))
	testrig.OpensWhole(t, recordIntents.Row("api.example.com"))
	testrig.OpensWhole(t, join.Admissions.Row("general"))
}
