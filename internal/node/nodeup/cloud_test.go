package nodeup_test

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"

	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/node/nodeup"
	"github.com/planner/planner/internal/testing/testrig"
)

// A namedCloud has the region and the registry with its name, and cannot be opened.
type namedCloud string

func (c namedCloud) Matches(boot nodeconfig.Boot) bool { return boot.Region == string(c) }

func (c namedCloud) Open(context.Context, nodeconfig.Boot) (nodeup.Instance, error) {
	return nil, errors.New("opened " + string(c))
}

func (c namedCloud) RegistryLogin(_ context.Context, image string) (user, password string, err error) {
	if !strings.HasPrefix(image, string(c)+".test/") {
		return "", "", errors.New("not in " + string(c))
	}
	return "user of " + string(c), "secret", nil
}

var twoClouds = []nodeup.Cloud{namedCloud("north"), namedCloud("south")}

func TestTheBootConfigPicksTheCloud(t *testing.T) {
	for region, want := range map[string]string{"north": "opened north", "south": "opened south", "east": "does not support"} {
		m := newMachine(t, nodeconfig.Worker)
		m.write(nodeconfig.BootPath, toJSON(t, nodeconfig.Boot{FormatVersion: 1, Region: region, Store: "s3://bucket"}))
		err := nodeup.Run(t.Context(), nodeup.Machine{FS: m.fs, Clouds: twoClouds}, nodeconfig.BootPath, slog.New(slog.DiscardHandler))
		testrig.Fails(t, err, want)
		testrig.Contains(t, m.read(nodeconfig.StatusPath), want)
	}
}

func TestTheKubeletGetsTheLoginOfTheImagesCloud(t *testing.T) {
	ask := func(image string) (string, error) {
		request := strings.NewReader(`{"apiVersion": "credentialprovider.kubelet.k8s.io/v1", "image": "` + image + `"}`)
		var answer strings.Builder
		err := nodeup.LogInToRegistry(t.Context(), nodeup.Machine{Clouds: twoClouds}, request, &answer)
		return answer.String(), err
	}
	answer, err := ask("south.test/shop/web:1")
	testrig.Must(t, err)
	testrig.Contains(t, answer,
		`"kind":"CredentialProviderResponse"`,
		`"apiVersion":"credentialprovider.kubelet.k8s.io/v1"`,
		`"auth":{"south.test":{"username":"user of south","password":"secret"}}`,
	)
	_, err = ask("east.test/shop/web:1")
	testrig.Fails(t, err, "not in north", "not in south")
}
