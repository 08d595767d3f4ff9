package machines

import (
	"context"
	"log/slog"
	"os"

	"github.com/spf13/afero"
	"k8s.io/client-go/kubernetes"

	"github.com/planner/planner/internal/providers/local/provisioner"
)

type provisionerInput struct {
	Dir   string
	Login HelperLogin
}

func (h *Host) startProvisioner(ctx context.Context, login HelperLogin) error {
	return spawn(ctx, h, launch[provisionerInput]{
		name:      provisionerProcess,
		helper:    volumesHelper,
		input:     provisionerInput{Dir: h.dir, Login: login},
		inNetwork: true,
	})
}

// runProvisioner is ready before it has reached the API server, so that no apply waits for it.
func runProvisioner(input provisionerInput, ready *os.File) error {
	kube, err := kubernetes.NewForConfig(input.Login.Config())
	if err != nil {
		return err
	}
	if _, err := ready.WriteString(readyWord); err != nil {
		return err
	}
	_ = ready.Close()

	p := provisioner.Provisioner{Kube: kube, Disk: Open(afero.NewOsFs(), input.Dir), Log: slog.Default()}
	return p.Run(context.Background())
}
