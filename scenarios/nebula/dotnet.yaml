description: Nebula's own synthetic layer, run by `dotnet test`. Each test is a check.
layer: synthetic
params:
  project: {default: "${{ env.PWD }}", type: path, env: NEBULA_PROJECT, help: The Nebula checkout.}
  solution: {default: Packages/com.1by3.nebula/Services~/Nebula.Services.slnx, help: The solution in the checkout.}
  skip_soak: {default: false, help: Leave out the tests that are tagged Soak.}
  timeout: {default: 30m, help: The limit on building and testing.}

requires:
  commands:
    - {name: dotnet, hint: "Install the .NET SDK, or run nebula/synthetic, which tests a stand-in."}
  files:
    - name: ${{ params.project }}/${{ params.solution }}
      hint: Run from the Nebula checkout, or pass `-- -Project DIR`.

probes:
  # A file that is written again has another time, so it is another line.
  csvs:
    command:
      shell: if [ -d Logs/scale ]; then find Logs/scale/ -maxdepth 1 -name '*.csv' -printf '%T@ %f\n'; fi
      cwd: ${{ params.project }}
    select: value.splitlines()

routines:
  # Copy the CSVs that were written since `old`, each into the folder of the layer that its rows name.
  keep_csvs:
    - id: new
      scrape:
        probe: csvs
        select: value.splitlines() | where(it not in old.value) | pluck(it.split(' ', 1)[1])
    - for_each:
        in: ${{ new.value }}
        steps:
          - id: layer
            scrape:
              file: ${{ params.project }}/Logs/scale/${{ item }}
              parse: {regex: '^(?P<first>\w+),'}
              select: value[1].first | default('synthetic')
          - run:
              command: >-
                install -D -m 644 Logs/scale/${{ item }}
                ${{ run.dir }}/${{ layer.value }}/${{ cell.repetition }}/${{ item }}
              cwd: ${{ params.project }}

steps:
  - {id: old, scrape: {probe: csvs}}
  - id: dotnet
    timeout: ${{ params.timeout }}
    run:
      command: >-
        dotnet test ${{ params.solution }} --nologo --logger trx --results-directory ${{ cell.dir }}/trx
        --filter ${{ 'TestCategory=Scale&TestCategory!=Soak' if params.skip_soak else 'TestCategory=Scale' }}
      cwd: ${{ params.project }}
      ok: [0, 1] # 1 is a failed test, a crash, or a failed build
  - {id: kept, always: true, call: keep_csvs}

  # There is a TRX file for each test project that ran.
  - id: trx
    wait: {file: "${{ cell.dir }}/trx/*.trx", parse: xml, within: 5s}
  - let:
      errors: (dotnet.stdout ~ dotnet.stderr) | parse(regex='(?P<line>[^/\n]*error \w+:.*)') | pluck(it.line) | unique
      said: errors or dotnet.stderr or none
  - gate:
      name: The tests compile and report their results
      that: trx.met
      show: {said: said | default(trx.error)}
  - let:
      results: trx.value | pluck(it.Results[0].UnitTestResult | default([])) | sum(start=[])
  - id: tests
    table:
      name: tests
      in: ${{ results | sort(attribute='testName') }}
      columns:
        test: item.testName
        outcome: item.outcome
        elapsed_s: item.duration | default('00:00:00') | seconds # a time of 0 is left out
        message: item.Output[0].ErrorInfo[0].Message[0].text | default('')
        output: item.Output[0].StdOut[0].text | default('')
  - for_each:
      in: ${{ tests.rows }}
      steps:
        - if: item.outcome != 'NotExecuted' # ignored or inconclusive
          assert:
            name: ${{ item.test }}
            that: item.outcome == 'Passed'
            show: {elapsed_s: item.elapsed_s, message: item.message or none}

  - record:
      passed: tests.rows | count(it.outcome == 'Passed')
      skipped: tests.rows | count(it.outcome == 'NotExecuted')
      failed: tests.rows | count(it.outcome not in ['Passed', 'NotExecuted'])
      elapsed_s: dotnet.elapsed_s
  - assert:
      # `dotnet test` exits 0 when its filter matches nothing.
      - name: At least one test ran
        that: values.passed + values.failed > 0
      # After a crash, the TRX has only the tests that were through.
      - name: dotnet test ends without an error
        that: dotnet.exit_code == 0
        show: {said: said}
      - name: The tests wrote a CSV
        that: kept.new.value != []

report:
  tables:
    - title: Totals
    - title: Tests
      from: tests
      columns: {Test: test, Outcome: outcome, Time: elapsed_s}
