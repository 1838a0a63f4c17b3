# Runs a plan on the lab. Copy the job into .gitlab-ci.yml, and set these CI/CD variables:
#   TESTRIG_IMAGE   the image that you built from testrig's Dockerfile
#   TESTRIG_HUB     as in wss://lab:7420
#   TESTRIG_TOKEN   a runner token, masked
testrig:
  # The runner must reach the hub.
  image:
    name: $TESTRIG_IMAGE
    # The runner needs a shell, and the image's entry point is testrig.
    entrypoint: [""]
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH == "main"
  timeout: 30m
  before_script:
    # testrig asks git for the commit, and git refuses a checkout that another user owns.
    - git config --global --add safe.directory "$CI_PROJECT_DIR"
  script:
    # Anyone can choose a branch's name, so it stays in a quoted variable.
    # With --hub, an empty variable is an error.
    - |
      testrig run load.toml --hub "$TESTRIG_HUB" --out results \
        --label "ref=$CI_COMMIT_REF_NAME" --baseline branch:main

  artifacts:
    when: always
    # A merge request links to the folder, which has report.html and summary.md.
    expose_as: testrig results
    paths:
      - results/
    reports:
      junit: results/junit.xml
