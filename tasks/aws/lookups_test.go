package aws

import (
	"fmt"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/route53/types"

	"github.com/planner/planner/internal/testing/testrig"
)

func TestChoosingAHostedZone(t *testing.T) {
	zone := func(id, name string, private bool) types.HostedZone {
		return types.HostedZone{Id: new("/hostedzone/" + id), Name: new(name + "."), Config: &types.HostedZoneConfig{PrivateZone: private}}
	}
	zones := []types.HostedZone{
		zone("TOP", "example.com", false),
		zone("DEV", "dev.example.com", false),
		zone("INNER", "dev.example.com", true),
		zone("TWIN1", "example.org", false),
		zone("TWIN2", "example.org", false),
	}
	for _, test := range []struct {
		zone, record string
		private      bool
		id, refusal  string
	}{
		{record: "api.dev.example.com", id: "DEV"},
		{record: "api.dev.example.com", private: true, id: "INNER"},
		{record: "api.mydev.example.com", id: "TOP"},
		{record: "dev.example.com", id: "DEV"},
		{zone: "example.com.", record: "api.dev.example.com", id: "TOP"},
		{zone: "INNER", record: "api.dev.example.com", id: "INNER"},
		{zone: "TWIN2", record: "api.example.org", id: "TWIN2"},
		{record: "api.example.org", refusal: "several hosted zones are named example.org (TWIN1, TWIN2)"},
		{record: "api.example.com", private: true, refusal: "no private hosted zone that can hold api.example.com"},
		{zone: "DEV", record: "api.example.com", refusal: "no public hosted zone DEV that can hold"},
	} {
		id, err := chooseZone(zones, test.zone, test.record, test.private)
		testrig.Equal(t, fmt.Sprintf("the zone for %+v", test), id, test.id)
		testrig.Contains(t, fmt.Sprint(err), test.refusal)
	}
}

func TestAnImageIsNeverSoughtByNameAlone(t *testing.T) {
	for name, want := range map[string]string{
		"ami-0123":             "[] image-id [ami-0123]",
		"ubuntu/images/noble*": "[099720109477] name [images/noble* ubuntu/images/noble*]",
		"123456789012/base":    "[123456789012] name [base 123456789012/base]",
		"team/base":            "[self] name [team/base]",
		"base":                 "[self] name [base]",
	} {
		owners, filter := imageQuery(name)
		testrig.Equal(t, name, fmt.Sprintf("%v %s %v", owners, *filter.Name, filter.Values), want)
	}
}
