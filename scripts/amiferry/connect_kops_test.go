package main

import (
	"testing"

	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/sim/kopssim"
	"github.com/amiferry/amiferry/shared/sim/programs"
	"github.com/amiferry/amiferry/shared/sim/rig"
)

func TestConnectLetsAKopsClusterVouch(t *testing.T) {
	e := newEstate(t, "")
	configure := func(keys string) {
		e.write("amiferry.yaml", `region: eu-west-1
mirrors: [{name: cis, source: {owner: self, name: "cis-*", region: us-east-1}, regions: [eu-west-1]}]
clusters: [{name: a.example.com, kind: kops, publish: {cis: /images/a}, `+keys+`}]`)
	}
	configure("")
	e.EC2.AddImage(ec2sim.Image{Image: image.Image{Ref: image.Ref{Region: "us-east-1"}, Name: "cis-1", Boot: image.Boot{ENA: true}}})
	e.run(0, "mirror")
	build := e.EC2.Copies(rig.Region)[0]
	clusters := map[string]*rig.Cluster{}
	for _, name := range []string{"a", "b"} {
		c, err := kopssim.Install(t.Context(), e.EC2, e.Clock, rig.Region, name+".example.com", build.ID)
		programs.Must(t, err)
		c.API.Admit, clusters[name] = e.prod.API.Admit, &rig.Cluster{API: c.API}
		e.write(name+".kc", string(programs.Kubeconfig(t, e.serve(clusters[name]))))
		c.API.TakeRequests()
	}

	e.run(1, "connect --kubeconfig a.kc", "kubeconfigSecret")
	e.run(0, "apply", "amiferry gave it "+build.ID)
	e.run(0, "status", "launched")

	configure("kubeconfigSecret: a")
	e.run(1, "connect --kubeconfig b.kc", "points at cluster b.example.com")
	e.run(1, "connect --kubeconfig b.kc --remove", "points at cluster b.example.com")
	e.untouched(clusters["a"], clusters["b"])
	e.run(0, "connect --kubeconfig a.kc", "list nodes", "list ec2nodeclasses", "Stored a kubeconfig")
	_, err := kube.ParseStored("a", []byte(e.secrets["a"]))
	programs.Must(t, err)
	e.run(0, "status", "joined")
	e.run(0, "connect --kubeconfig a.kc", "its rights match")
	e.run(0, "connect --kubeconfig a.kc --rotate", "Stored a new token")
	e.run(0, "connect --kubeconfig a.kc --remove", "Disconnected")
	if _, kept := e.secrets["a"]; kept {
		t.Error("the secret stays")
	}
}
