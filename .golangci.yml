version: "2"
run:
  build-tags: [e2e, upgrade]
  timeout: 30m
linters:
  enable: [bodyclose, copyloopvar, depguard, errorlint, gocritic, misspell, nilerr, revive, unconvert, unparam, usestdlibvars]
  settings:
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    depguard:
      # One line for each folder: those that may not import it. See docs/develop/architecture.md.
      rules:
        infra: {deny: [{pkg: github.com/amiferry/amiferry/infra}], files: ["**/{scripts,functions,shared}/**", "!**/shared/sim/cfn/**", "!$test"]}
        sim: {deny: [{pkg: github.com/amiferry/amiferry/shared/sim}], files: ["**/shared/{handler,app,cluster,job,client,control,config,image,input,finding}/**", "!$test"]}
        handler: {deny: [{pkg: github.com/amiferry/amiferry/shared/handler}], files: ["**/shared/{app,cluster,job,client,control,config,image,input,finding}/**", "!$test"]}
        app: {deny: [{pkg: github.com/amiferry/amiferry/shared/app}], files: ["**/shared/{cluster,job,client,control,config,image,input,finding}/**", "!$test"]}
        cluster: {deny: [{pkg: github.com/amiferry/amiferry/shared/cluster}], files: ["**/shared/{job,client,control,config,image,input,finding}/**", "!$test"]}
        job: {deny: [{pkg: github.com/amiferry/amiferry/shared/job}], files: ["**/shared/{client,control,config,image,input,finding}/**", "!$test"]}
        client: {deny: [{pkg: github.com/amiferry/amiferry/shared/client}], files: ["**/shared/{control,config,image,input,finding}/**", "!$test"]}
        config: {deny: [{pkg: github.com/amiferry/amiferry/shared/config}], files: ["**/shared/{control,image,input,finding}/**", "!$test"]}
        image: {deny: [{pkg: github.com/amiferry/amiferry/shared/image}], files: ["**/shared/{input,finding}/**", "!$test"]}
        input: {deny: [{pkg: github.com/amiferry/amiferry/shared/input}], files: ["**/shared/finding/**", "!$test"]}
        services: {deny: [{pkg: github.com/aws}, {pkg: k8s.io}, {pkg: net/http}], files: ["**/shared/{control,config,image,input,finding,cluster/rollout}/**", "!$test"]}
        # With a template package, the linker keeps every method of the AWS clients, and a program doubles in size.
        templates: {deny: [{pkg: text/template}, {pkg: html/template}], files: ["!$test"]}
        engine: {deny: [{pkg: context}, {pkg: github.com/amiferry/amiferry/shared/client}, {pkg: github.com/amiferry/amiferry/shared/job}], files: ["**/shared/cluster/rollout/**"]}
  exclusions:
    rules:
      - linters: [errcheck]
        text: '\.Close` is not checked'
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/amiferry/amiferry]
issues:
  max-same-issues: 0
