package kubeapi

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"
)

// DialSystemPod connects to a port of a pod in kube-system, through the API server, as `kubectl port-forward` does.
func DialSystemPod(ctx context.Context, config *rest.Config, pod string, port int) (net.Conn, error) {
	kube, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	transport, upgrader, err := spdy.RoundTripperFor(config)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, ProbeLimit)
	defer cancel()
	url := kube.CoreV1().RESTClient().Post().Namespace(metav1.NamespaceSystem).Resource("pods").Name(pod).SubResource("portforward").URL()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url.String(), nil)
	if err != nil {
		return nil, err
	}
	// This transport dials by itself, so a redirect could lead it out of a confined cluster's network.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	client := &http.Client{Transport: transport, CheckRedirect: stay}
	session, _, err := spdy.Negotiate(upgrader, client, request, portforward.PortForwardProtocolV1Name)
	if err != nil {
		return nil, err
	}
	var stream io.ReadWriter
	for _, kind := range []string{corev1.StreamTypeError, corev1.StreamTypeData} { // the kubelet waits for both
		headers := http.Header{}
		headers.Set(corev1.StreamType, kind)
		headers.Set(corev1.PortHeader, strconv.Itoa(port))
		headers.Set(corev1.PortForwardRequestIDHeader, "0")
		if stream, err = session.CreateStream(headers); err != nil {
			return nil, errors.Join(err, session.Close())
		}
	}
	// A stream has no deadlines, and a pipe does.
	near, far := net.Pipe()
	go func() {
		_, _ = io.Copy(stream, far)
		_ = session.Close()
	}()
	go func() {
		_, _ = io.Copy(far, stream)
		_ = far.Close()
	}()
	return near, nil
}

// SystemPodReady returns nil if a pod in kube-system has a container that is ready.
func (c *Client) SystemPodReady(ctx context.Context, name string) error {
	pod, err := c.kube.CoreV1().Pods(metav1.NamespaceSystem).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	for _, container := range pod.Status.ContainerStatuses {
		if container.Ready {
			return nil
		}
	}
	return fmt.Errorf("%s is not ready", name)
}
