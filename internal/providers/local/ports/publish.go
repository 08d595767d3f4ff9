package ports

import (
	"context"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	component  = "planner-ports"
	writeLimit = 10 * time.Second
	// reminderPause keeps the cause in sight, since an Event lasts an hour.
	reminderPause = 20 * time.Minute
)

// A report is the last warning that a Service was given.
type report struct {
	// subject tells the failures apart without their explanation, which takes a search of the host's processes.
	subject string
	at      time.Time
}

// publish gives a Service the address once it has all of its ports, and otherwise says what it lacks.
func (f *Forwarder) publish(ctx context.Context, service *corev1.Service, failures []failure) error {
	ctx, cancel := context.WithTimeout(ctx, writeLimit)
	defer cancel()
	if len(failures) > 0 {
		if err := f.warn(ctx, service, failures); err != nil {
			return err
		}
		return f.setIngress(ctx, service, nil)
	}
	delete(f.reported, service.UID)
	// In any other mode, kube-proxy would take this port of each machine's own loopback for the Service.
	return f.setIngress(ctx, service, []corev1.LoadBalancerIngress{{IP: loopback().String(), IPMode: new(corev1.LoadBalancerIPModeProxy)}})
}

func (f *Forwarder) setIngress(ctx context.Context, service *corev1.Service, ingress []corev1.LoadBalancerIngress) error {
	if equality.Semantic.DeepEqual(service.Status.LoadBalancer.Ingress, ingress) {
		return nil
	}
	updated := service.DeepCopy()
	updated.Status.LoadBalancer.Ingress = ingress
	_, err := f.Kube.CoreV1().Services(service.Namespace).UpdateStatus(ctx, updated, metav1.UpdateOptions{FieldManager: component})
	return err
}

func (f *Forwarder) warn(ctx context.Context, service *corev1.Service, failures []failure) error {
	subject := ""
	for _, failure := range failures {
		subject += fmt.Sprintln(failure.port, failure.holder)
	}
	if last := f.reported[service.UID]; last.subject == subject && time.Since(last.at) < reminderPause {
		return nil
	}
	var causes []string
	for _, failure := range failures {
		causes = append(causes, failure.cause().Error())
	}
	now := metav1.Now()
	event := &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("%s.%x", service.Name, now.UnixNano())},
		InvolvedObject: corev1.ObjectReference{
			APIVersion: "v1",
			Kind:       "Service",
			Namespace:  service.Namespace,
			Name:       service.Name,
			UID:        service.UID,
		},
		Type:           corev1.EventTypeWarning,
		Reason:         "PortUnavailable",
		Message:        strings.Join(causes, "; ") + ". Free the port, or give the Service another; planner keeps trying.",
		Source:         corev1.EventSource{Component: component},
		FirstTimestamp: now,
		LastTimestamp:  now,
		Count:          1,
	}
	if _, err := f.Kube.CoreV1().Events(service.Namespace).Create(ctx, event, metav1.CreateOptions{}); err != nil {
		return err
	}
	f.reported[service.UID] = report{subject: subject, at: now.Time}
	return nil
}

func (f failure) cause() error {
	if f.holder != "" {
		return InUseBy(f.port, f.holder)
	}
	return explain(f.port, f.err)
}
