version: "2"
run:
  build-tags: [e2e]
  timeout: 30m
linters:
  enable: [bodyclose, copyloopvar, depguard, errorlint, gocritic, misspell, nilerr, revive, unconvert, unparam, usestdlibvars]
  settings:
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    depguard:
      # The layers in docs/architecture.md. Each may import itself and those below it.
      rules:
        types:
          files: ["**/shared/{compat,config,finding,image,input,stream}/*.go", "!$test"]
          list-mode: lax
          deny:
            - {pkg: github.com/amiferry/amiferry/, desc: imports point downwards}
            - {pkg: github.com/aws, desc: this layer calls no service}
            - {pkg: k8s.io, desc: this layer calls no service}
          allow:
            - github.com/amiferry/amiferry/shared/config
            - github.com/amiferry/amiferry/shared/finding
            - github.com/amiferry/amiferry/shared/image
            - github.com/amiferry/amiferry/shared/input
        outside-world:
          files: ["**/shared/{awsconfig,clock,cloud,kube,ledger,notify,secret,trigger}/*.go", "!$test"]
          list-mode: lax
          deny:
            - {pkg: github.com/amiferry/amiferry/, desc: imports point downwards}
          allow:
            - github.com/amiferry/amiferry/shared/awsconfig
            - github.com/amiferry/amiferry/shared/clock
            - github.com/amiferry/amiferry/shared/compat
            - github.com/amiferry/amiferry/shared/config
            - github.com/amiferry/amiferry/shared/finding
            - github.com/amiferry/amiferry/shared/image
            - github.com/amiferry/amiferry/shared/input
            - github.com/amiferry/amiferry/shared/ledger
        platforms:
          files: ["**/shared/{access,azure,bootcheck,eksa,ferry,kops,machineset,mirror,okd}/**", "!$test"]
          deny:
            - {pkg: github.com/amiferry/amiferry/shared/deployed, desc: imports point downwards}
            - {pkg: github.com/amiferry/amiferry/shared/diagnose, desc: imports point downwards}
            - {pkg: github.com/amiferry/amiferry/shared/doctor, desc: imports point downwards}
            - {pkg: github.com/amiferry/amiferry/shared/fleet, desc: imports point downwards}
            - {pkg: github.com/amiferry/amiferry/shared/handler, desc: imports point downwards}
            - {pkg: github.com/amiferry/amiferry/shared/prune, desc: imports point downwards}
            - {pkg: github.com/amiferry/amiferry/shared/sim, desc: imports point downwards}
        product:
          files: ["**/scripts/**", "**/functions/**", "**/shared/**", "!$test"]
          deny:
            - {pkg: github.com/amiferry/amiferry/infra, desc: only the CDK app uses CDK}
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
