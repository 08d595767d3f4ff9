package etcd

import (
	"context"
	"net"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"

	"github.com/planner/planner/internal/state/pki"
)

// LocalAddress is where a member listens on its own machine.
const LocalAddress = "127.0.0.1:2379"

// Connect returns a client of one member. conn is a connection to that member's LocalAddress.
func Connect(ca pki.Signer, conn net.Conn) (*clientv3.Client, error) {
	login, err := tlsConfig(ca)
	if err != nil {
		return nil, err
	}
	return clientv3.New(clientv3.Config{
		Endpoints:   []string{"https://" + LocalAddress},
		TLS:         login,
		Logger:      zap.NewNop(),
		DialOptions: []grpc.DialOption{grpc.WithContextDialer(func(context.Context, string) (net.Conn, error) { return conn, nil })},
	})
}
