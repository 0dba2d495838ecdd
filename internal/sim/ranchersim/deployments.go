package ranchersim

import (
	"net/http"
	"strings"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
)

// This file has the way from a pool's quantity to the fleet. Rancher copies the quantity to
// the MachineDeployment, and Cluster API from there to the MachineSet. Each step can stall.

// PausedKey is the annotation that makes Cluster API leave an object alone.
const PausedKey = "cluster.x-k8s.io/paused"

type deployment struct {
	replicas int
	// annotated says that somebody has put PausedKey on the object itself.
	annotated bool
}

func (s *Server) deployment(g sim.Group) *deployment {
	if s.deployments[g.Name] == nil {
		s.deployments[g.Name] = &deployment{replicas: g.Target}
	}
	return s.deployments[g.Name]
}

func (s *Server) pausedByAnnotation(name string) bool {
	annotations, _ := poolNamed(s.cluster, name)["machineDeploymentAnnotations"].(sim.Object)
	_, inPool := annotations[PausedKey]
	return inPool || s.deployments[name] != nil && s.deployments[name].annotated
}

// deploymentHeld says that a pool's MachineSet keeps its replicas. Under paused: true, that
// is so once the pool's machine config has changed.
func (s *Server) deploymentHeld(name string) bool {
	return s.deploymentsStalled || s.pausedByAnnotation(name) || poolNamed(s.cluster, name)["paused"] == true
}

// passOn takes each pool's quantity as far as the controllers that are running do.
func (s *Server) passOn() {
	for _, g := range s.cloud.Groups() {
		quantity, set := quantityOf(poolNamed(s.cluster, g.Name))
		if !set || g.Foreign {
			continue
		}
		d := s.deployment(g)
		if !s.stalled {
			d.replicas = quantity
		}
		if !s.deploymentHeld(g.Name) && (d.replicas != g.Target || s.passing[g.Name] != "") {
			s.preferOldSet(g)
			operation, _ := s.cloud.SetTarget(g.ID, d.replicas) // Rancher enforces no bounds.
			s.passing[g.Name] = operation.ID
		}
	}
}

func (s *Server) renderDeployment(g sim.Group) sim.Object {
	metadata := sim.Object{"name": deploymentName(g), "namespace": Namespace, "labels": sim.Object{clusterLabel: clusterOf(g)}}
	spec := sim.Object{"clusterName": clusterOf(g), "replicas": g.Target, "template": sim.Object{"metadata": sim.Object{"labels": labels(g)}}}
	if !g.Foreign {
		spec["replicas"], spec["paused"] = s.deployment(g).replicas, poolNamed(s.cluster, g.Name)["paused"] == true
		if s.pausedByAnnotation(g.Name) {
			metadata["annotations"] = sim.Object{PausedKey: ""}
		}
	}
	return sim.Object{"apiVersion": "cluster.x-k8s.io/" + s.version, "kind": "MachineDeployment", "metadata": metadata, "spec": spec}
}

func (s *Server) getDeployment(r *http.Request) (sim.Object, *refusal) {
	s.current()
	for _, g := range s.cloud.Groups() {
		if deploymentName(g) == r.PathValue("name") {
			return s.renderDeployment(g), nil
		}
	}
	return nil, notFound(r)
}

func (s *Server) listDeployments(r *http.Request) (sim.Object, *refusal) {
	s.current()
	items := []sim.Object{}
	for _, g := range s.cloud.Groups() {
		if selector := r.URL.Query().Get("labelSelector"); selector == "" || selector == clusterLabel+"="+clusterOf(g) {
			items = append(items, s.renderDeployment(g))
		}
	}
	return sim.Object{"apiVersion": "cluster.x-k8s.io/" + s.version, "kind": "MachineDeploymentList", "metadata": sim.Object{}, "items": items}, nil
}

func (s *Server) getSet(r *http.Request) (sim.Object, *refusal) {
	name := r.PathValue("name")
	for _, g := range s.cloud.Groups() {
		if suffix, found := strings.CutPrefix(name, deploymentName(g)); found && (suffix == firstSet || suffix == secondSet) {
			return sim.Object{
				"apiVersion": "cluster.x-k8s.io/" + s.version, "kind": "MachineSet", "metadata": sim.Object{"name": name, "namespace": Namespace},
				"spec": sim.Object{"clusterName": clusterOf(g), "replicas": g.Target},
			}, nil
		}
	}
	return nil, notFound(r)
}

// change runs edit on an up-to-date Cluster, and lets the controllers act on it.
func (s *Server) change(edit func()) {
	defer s.lock()()
	s.current()
	edit()
	s.passOn()
}

// Stall stops or resumes Rancher's controller alone. Unlike [sim.Fleet.Freeze], it
// leaves Cluster API working towards the old quantities.
func (s *Server) Stall(stalled bool) { s.change(func() { s.stalled = stalled }) }

// StallDeployments stops or resumes the MachineDeployment controller alone. Each
// MachineDeployment shows its pool's quantity, and its MachineSet keeps the old one.
func (s *Server) StallDeployments(stalled bool) { s.change(func() { s.deploymentsStalled = stalled }) }

// PauseDeployment puts [PausedKey] on a pool's MachineDeployment, or takes it off, as
// kubectl would. The Cluster does not show it.
func (s *Server) PauseDeployment(pool string, paused bool) {
	s.change(func() { s.deployment(s.cloud.Truth(pool)).annotated = paused })
}
