package fleet

import (
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/planner/planner/internal/cluster"
	"github.com/planner/planner/internal/testing/testrig"
)

func TestTheLimitBoundsTheClustersInFlight(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := &Fleet{options: Options{Concurrency: 2}}
		began := time.Now()
		// The slow one holds one slot, and the others pass through the second.
		starts := sideBySide(f, []time.Duration{time.Hour, time.Second, time.Second, time.Second}, func(takes time.Duration) time.Duration {
			defer time.Sleep(takes)
			return time.Since(began)
		})
		testrig.Equal(t, "when each began", starts, []time.Duration{0, 0, time.Second, 2 * time.Second})
	})
}

// wavesOf puts clusters that are named by their place in the given waves.
func wavesOf(options WaveOptions, waves ...string) (string, error) {
	f := &Fleet{options: Options{Waves: options}}
	for i, wave := range waves {
		f.Members = append(f.Members, &Member{Label: strconv.Itoa(i), Wave: wave})
	}
	found, err := f.Waves()
	var texts []string
	for _, wave := range found {
		texts = append(texts, wave.Name+"="+strings.Join(wave.Labels(), ","))
	}
	return strings.Join(texts, " "), err
}

func TestTheOrderOfWaves(t *testing.T) {
	named := WaveOptions{Order: []string{"canary", "staging", "prod"}}
	for _, c := range []struct {
		options WaveOptions
		waves   []string
		want    string
	}{
		{WaveOptions{}, []string{"10", "", "2", "10", "0"}, "0=4 2=2 10=0,3 =1"},
		{WaveOptions{}, []string{"", ""}, "=0,1"},
		{WaveOptions{}, []string{"", "canary"}, "canary=1 =0"},
		{named, []string{"prod", "staging", "", "canary"}, "canary=3 staging=1 prod=0 =2"},
		{named, []string{"prod"}, "prod=0"},
	} {
		got, err := wavesOf(c.options, c.waves...)
		testrig.Must(t, err)
		testrig.Equal(t, "the waves", got, c.want)
	}
}

func TestWavesThatHaveNoClearOrderAreRefused(t *testing.T) {
	for _, c := range []struct {
		options WaveOptions
		waves   []string
		want    string
	}{
		{WaveOptions{}, []string{"staging", "prod"}, "give their order with --waves"},
		{WaveOptions{}, []string{"1", "canary"}, "give their order with --waves"},
		{WaveOptions{}, []string{"1", "01"}, "01 and 1, which are one number"},
		{WaveOptions{Label: "ring"}, []string{"", ""}, `no cluster has the label "ring"`},
		{WaveOptions{Order: []string{"a"}}, []string{""}, `no cluster has the label "wave"`},
		{WaveOptions{Order: []string{"canary", "prod"}}, []string{"canry", "prod"}, `0 is in the wave "canry"`},
		{WaveOptions{Order: []string{"a", "b", "a"}}, []string{"a", "b"}, `"a" twice`},
	} {
		_, err := wavesOf(c.options, c.waves...)
		testrig.Fails(t, err, c.want)
	}
}

func TestHealth(t *testing.T) {
	ready := cluster.MachineStatus{Node: "Ready,SchedulingDisabled"}
	for _, c := range []struct {
		status cluster.Status
		want   Health
	}{
		{cluster.Status{Machines: []cluster.MachineStatus{ready, {State: cluster.Warm}}}, Up},
		{cluster.Status{Machines: []cluster.MachineStatus{ready, {Node: "NotReady"}}}, Degraded},
		{cluster.Status{Machines: []cluster.MachineStatus{ready, {State: "running"}}}, Degraded},
		{cluster.Status{ServerError: "refused"}, Unreachable},
		{cluster.Status{ServerError: "refused", Stopped: true}, Stopped},
	} {
		testrig.Equal(t, "the health", Status{Status: c.status}.Health(), c.want)
	}
}
