package services

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/internal/manifest"
	"github.com/bindery-kcp/bindery/pkg/kcptest"
	"github.com/bindery-kcp/bindery/test/internal/program"
)

// A site is a namespace of a real kube-apiserver that enforces the restricted Pod Security level, and a provider workspace.
type site struct {
	*place
	provider *place
	user     string
}

func newSite(t *testing.T) *site {
	t.Helper()
	s := &site{place: placeOf(t, &kcptest.Workspace{Config: kcptest.Backend(t)}), provider: placeOf(t, kcptest.Shared(t).Workspace(t))}
	s.namespace, s.user = "site-"+s.provider.Cluster.String(), "bindery-"+s.provider.Cluster.String()
	must(t, s.client.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name: s.namespace, Labels: map[string]string{"pod-security.kubernetes.io/enforce": "restricted"},
	}}))
	// As from kcp-operator, it is a client certificate for the root workspace.
	cfg := s.provider.User(t, s.user)
	cfg.Host = kcptest.Shared(t).Config().Host
	s.secret("kcp", map[string]string{"kubeconfig": file(t, kcptest.Kubeconfig(t, cfg))})
	return s
}

func helm(t testing.TB, values string, args ...string) program.Outcome {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program.Tool(t, "helm"), append(args, "../../deploy/chart", "--values=-")...)
	cmd.Stdin = strings.NewReader("image: {repository: bindery, tag: test}\nkubeconfig: {secretName: kcp}\nworkspace: root\n---\n" + values)
	home := t.TempDir()
	cmd.Env = append(os.Environ(), "KUBECONFIG="+filepath.Join(home, "none"), "KUBECACHEDIR="+home, "HELM_CACHE_HOME="+home, "HELM_CONFIG_HOME="+home, "HELM_DATA_HOME="+home)
	return program.Finish(t, cmd)
}

// install has the server refuse a field that it does not know, which server-side apply does.
func (s *site) install(release, values string) program.Outcome {
	s.t.Helper()
	return helm(s.t, values, "upgrade", "--install", "--server-side=true", "--kubeconfig", kcptest.Kubeconfig(s.t, s.Config), "--namespace", s.namespace, "--set=workspace="+s.provider.Path.String(), release)
}

func (s *site) read(name string, into client.Object) error {
	return s.client.Get(s.t.Context(), client.ObjectKey{Namespace: s.namespace, Name: name}, into)
}

// A pod is what a kubelet would make of one. Its paths are in a folder of the test's, and its ports on loopback.
type pod struct {
	t testing.TB
	corev1.Container
	env []string
	// addresses has the real one for each port's name.
	addresses map[string]string
	daemon    *program.Daemon
}

// pods has the server admit the Pods of a release.
func (s *site) pods(release string) (pods []*pod) {
	s.t.Helper()
	var deployment appsv1.Deployment
	var set appsv1.StatefulSet
	if s.read(release, &deployment) != nil {
		must(s.t, s.read(release, &set))
		deployment.Spec.Template, deployment.Spec.Replicas = set.Spec.Template, set.Spec.Replicas
	}
	for i := range int(*deployment.Spec.Replicas) {
		admitted := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, Name: release, Annotations: deployment.Spec.Template.Annotations}, Spec: *deployment.Spec.Template.Spec.DeepCopy()}
		must(s.t, s.client.Create(s.t.Context(), admitted, client.DryRunAll))
		pods = append(pods, s.prepare(admitted, i))
	}
	return pods
}

func (s *site) prepare(admitted *corev1.Pod, index int) *pod {
	root, spec := s.t.TempDir(), admitted.Spec
	p := &pod{t: s.t, Container: spec.Containers[0], addresses: map[string]string{}}
	edits, mounts := []string{"/etc/bindery/", root + "/etc/bindery/"}, map[string]string{}
	for _, port := range p.Ports {
		p.addresses[port.Name] = program.FreeAddress(s.t)
		edits = append(edits, fmt.Sprintf("address: :%d", port.ContainerPort), "address: "+p.addresses[port.Name])
	}
	relocate := strings.NewReplacer(edits...).Replace
	for _, mount := range p.VolumeMounts {
		mounts[mount.Name] = filepath.Join(root, mount.MountPath)
	}
	for _, volume := range spec.Volumes {
		for name, text := range s.files(admitted, volume) {
			if text = relocate(text); regexp.MustCompile(`address: \W*:`).MatchString(text) {
				s.t.Fatalf("the container listens on a port that it does not declare:\n%s", text)
			}
			must(s.t, errors.Join(os.MkdirAll(mounts[volume.Name], 0o700), os.WriteFile(filepath.Join(mounts[volume.Name], name), []byte(text), 0o400)))
		}
	}
	for _, variable := range p.Env {
		if variable.ValueFrom != nil && variable.ValueFrom.FieldRef.FieldPath == "metadata.labels['"+appsv1.PodIndexLabel+"']" {
			variable.Value = strconv.Itoa(index)
		}
		p.env = append(p.env, variable.Name+"="+relocate(variable.Value))
	}
	return p
}

func (s *site) files(admitted *corev1.Pod, volume corev1.Volume) map[string]string {
	if volume.DownwardAPI != nil {
		item := volume.DownwardAPI.Items[0]
		return map[string]string{item.Path: admitted.Annotations[strings.Split(item.FieldRef.FieldPath, "'")[1]]}
	}
	if volume.ConfigMap != nil {
		var source corev1.ConfigMap
		must(s.t, s.read(volume.ConfigMap.Name, &source))
		return source.Data
	}
	var source corev1.Secret
	must(s.t, s.read(volume.Secret.SecretName, &source))
	files := map[string]string{}
	for name, content := range source.Data {
		files[name] = string(content)
	}
	return files
}

// exec is "kubectl exec".
func (p *pod) exec(args ...string) program.Outcome {
	p.t.Helper()
	return program.Run(p.t, append(p.env[:len(p.env):len(p.env)], args...)...)
}

// grant applies what "rbac" prints in a Pod, under a name of its own, and waits until that is in force.
func (s *site) grant(p *pod, role string, flags ...string) {
	s.t.Helper()
	rules, err := manifest.Read("rbac", strings.NewReader(p.exec(append([]string{"rbac", "--user", s.user, "--role-name", role}, flags...)...).Stdout))
	must(s.t, err)
	for _, obj := range rules {
		must(s.t, s.provider.client.Create(s.t.Context(), obj.Unstructured))
	}
	kcptest.Eventually(s.t, func() error {
		return program.Contains(p.exec(append([]string{"doctor"}, flags...)...).Stdout, "ok    RBAC")
	})
}

// launch grants a release its rights, and starts its Pods.
func (s *site) launch(release string) []*pod {
	s.t.Helper()
	pods := s.pods(release)
	s.grant(pods[0], release)
	for _, p := range pods {
		p.daemon = program.Start(s.t, append(p.env, p.Args...)...)
	}
	return pods
}

// start is launch, followed by a wait until the Pods' probes pass and all is served.
func (s *site) start(release string) []*pod {
	s.t.Helper()
	pods := s.launch(release)
	for _, p := range pods {
		kcptest.Eventually(s.t, func() error {
			_, all := program.Get(s.t, p.addresses["probes"], "/readyz")
			for _, probe := range []*corev1.Probe{p.StartupProbe, p.LivenessProbe, p.ReadinessProbe} {
				_, err := program.Get(s.t, p.addresses[probe.HTTPGet.Port.StrVal], probe.HTTPGet.Path)
				all = errors.Join(all, err)
			}
			return all
		})
	}
	return pods
}

// awaitDoctor waits until "doctor" has some lines.
func (p *pod) awaitDoctor(lines ...string) {
	p.t.Helper()
	kcptest.Eventually(p.t, func() error { return program.Contains(p.exec("doctor").Stdout, lines...) })
}
