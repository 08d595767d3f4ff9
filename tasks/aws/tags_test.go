package aws

import (
	"fmt"
	"strings"
	"testing"

	"github.com/spf13/afero"

	"github.com/planner/planner/internal/providers/aws/awsapi"
	"github.com/planner/planner/internal/state/store"
	"github.com/planner/planner/internal/testing/testrig"
)

func demoClient() *Client {
	return &Client{Names: awsapi.Names{Region: "eu-west-1", Cluster: "demo"}, StoreID: "store-1"}
}

// The tags are a stored format. A mark has the first four base32 digits of each key's SHA-256.
func TestTheTagsOfAResource(t *testing.T) {
	testrig.Equal(t, "the tags", demoClient().TagsFor("main", Tags{"team": "a", "env": "b"}), AllTags{
		"Name":            "main.demo",
		"env":             "b",
		"team":            "a",
		"planner/cluster": "demo",
		"planner/format":  "1",
		"planner/name":    "main",
		"planner/store":   "store-1",
		"planner/tags":    "W5ZU ZKFS",
	})
}

func TestOnlyWantedTagsAreReadBack(t *testing.T) {
	for name, wanted := range map[string]Tags{
		"none":           {},
		"some":           {"team": "a", "env": ""},
		"a Name of ours": {"Name": "chosen"},
	} {
		tags := demoClient().TagsFor("main", wanted)
		tags["added-by-hand"] = "1"
		testrig.Equal(t, name, tags.Wanted(), wanted)
	}
}

func TestOwnership(t *testing.T) {
	for _, test := range []struct {
		name, key, value string
		lostStore, owned bool
		refusal          string
	}{
		{name: "its own", owned: true},
		{name: "another cluster's", key: awsapi.ClusterTag, value: "other"},
		{name: "a controller's", key: awsapi.NameTag, value: ""},
		{name: "its format lost", key: awsapi.FormatTag, refusal: "create-tags --resources vpc-1 --tags Key=planner/format,Value=1 "},
		{name: "its store lost", key: awsapi.StoreTag, refusal: "create-tags --resources vpc-1 --tags Key=planner/store,Value=store-1 "},
		{name: "a newer format", key: awsapi.FormatTag, value: "2", refusal: "use a newer one"},
		{name: "another store's", key: awsapi.StoreTag, value: "store-2", refusal: "belongs to another store"},
		{name: "a lost store's", key: awsapi.StoreTag, value: "store-2", lostStore: true, owned: true},
	} {
		t.Run(test.name, func(t *testing.T) {
			c := demoClient()
			if !test.lostStore {
				c.Store = store.Open(afero.NewMemMapFs(), "/stores/demo")
			}
			tags := c.TagsFor("main", nil)
			tags[test.key] = test.value
			owned, err := c.owns("aws.VPC", "vpc-1", tags)
			testrig.Equal(t, "owned", owned, test.owned)
			testrig.Equal(t, "refused", err != nil, test.refusal != "")
			testrig.Contains(t, fmt.Sprint(err), test.refusal)
		})
	}
}

func TestRetagRemovesBeforeItAdds(t *testing.T) {
	for _, test := range []struct {
		name            string
		current, wanted Tags
		calls           []string
	}{
		{"no change", Tags{"team": "a"}, Tags{"team": "a"}, nil},
		{"a new value", Tags{"team": "a"}, Tags{"team": "b"}, []string{"add, marking ZKFS"}},
		{"another key", Tags{"team": "a"}, Tags{"env": "a"}, []string{"remove team", "add, marking W5ZU"}},
		{"none left", Tags{"team": "a", "env": "a"}, nil, []string{"remove env team", "add, marking -"}},
	} {
		var calls []string
		remove := func(keys []string) error {
			calls = append(calls, "remove "+strings.Join(keys, " "))
			return nil
		}
		add := func(tags AllTags) error {
			calls = append(calls, "add, marking "+tags[tagsMark])
			return nil
		}
		testrig.Must(t, demoClient().Retag("main", test.current, test.wanted, remove, add))
		testrig.Equal(t, test.name, calls, test.calls)
	}
}
