<?xml version="1.0" encoding="UTF-8"?>
<script version="1">
  <!-- What the first version of the shop answers. The times are typical ones, not measured. -->
  <control testname="shop" ignorecontent="false" numthreads="2" numiterations="1"
           author="testrig" purpose="known good before the second version"/>
  <rule json="$.checked_at" is="time"/>
  <rule type="GET /offers" json="$.offers" is="unordered"/>
  <rule type="GET /" text="Made at {}&lt;" is="time"/>
  <case uuid="5bc8fbbc-bde5-4099-8164-d8399f767c45" type="GET /" elapsed-ms="12.4">
    <request method="GET" path="/"/>
    <response status="200">
      <header name="Content-Type">text/html; charset=utf-8</header>
      <body><![CDATA[<h1>The shop</h1>
<p>Delivery is free from 30 euros.</p>
<footer>Made at 2026-01-31T09:00:00.000Z</footer>
]]></body>
    </response>
  </case>
  <case uuid="a6eb8c9e-bd69-4e29-976d-4330f1446bea" type="POST /login" elapsed-ms="40.8">
    <request method="POST" path="/login">
      <body>{"user":"ada"}</body>
    </request>
    <response status="200">
      <header name="Content-Type">application/json</header>
      <body>{"token":"{{ token }}"}</body>
    </response>
    <link name="token" json="$.token"/>
  </case>
  <case uuid="c6a53877-7733-4bdb-9721-0dff076ce2ef" type="GET /products/{id}" elapsed-ms="12.8">
    <request method="GET" path="/products/1"/>
    <response status="200">
      <header name="Content-Type">application/json</header>
      <body>{"checked_at":"2026-01-31T09:00:00.000Z","id":1,"in_stock":true,"name":"white kettle","price":9}</body>
    </response>
  </case>
  <case uuid="2827688d-e6a1-4a3b-8d46-4138a6233255" type="GET /products/{id}" elapsed-ms="10.3">
    <request method="GET" path="/products/2"/>
    <response status="200">
      <header name="Content-Type">application/json</header>
      <body>{"checked_at":"2026-01-31T09:00:00.000Z","id":2,"in_stock":true,"name":"white teapot","price":12}</body>
    </response>
  </case>
  <case uuid="617959ce-3f1f-45a8-9e52-71007814e8a2" type="GET /products/{id}" elapsed-ms="11.6">
    <request method="GET" path="/products/3"/>
    <response status="200">
      <header name="Content-Type">application/json</header>
      <body>{"checked_at":"2026-01-31T09:00:00.000Z","id":3,"in_stock":true,"name":"white mug","price":15}</body>
    </response>
  </case>
  <case uuid="bb2edb20-035b-4399-bfd4-235992edcf45" type="GET /products/{id}" elapsed-ms="10.7">
    <request method="GET" path="/products/4"/>
    <response status="200">
      <header name="Content-Type">application/json</header>
      <body>{"checked_at":"2026-01-31T09:00:00.000Z","id":4,"in_stock":true,"name":"white tray","price":18}</body>
    </response>
  </case>
  <case uuid="de11cc9d-ea95-4c21-ae9c-82b1478c281d" type="GET /products/{id}" elapsed-ms="12.3">
    <request method="GET" path="/products/5"/>
    <response status="200">
      <header name="Content-Type">application/json</header>
      <body>{"checked_at":"2026-01-31T09:00:00.000Z","id":5,"in_stock":false,"name":"blue kettle","price":21}</body>
    </response>
  </case>
  <case uuid="126a1e48-cc11-4357-830d-8b7628dbd25e" type="GET /products/{id}" elapsed-ms="10.4">
    <request method="GET" path="/products/6"/>
    <response status="200">
      <header name="Content-Type">application/json</header>
      <body>{"checked_at":"2026-01-31T09:00:00.000Z","id":6,"in_stock":true,"name":"blue teapot","price":24}</body>
    </response>
  </case>
  <case uuid="21da8978-206f-4c66-b1e0-c07e9e115e4b" type="GET /products/{id}" elapsed-ms="10.0">
    <request method="GET" path="/products/7"/>
    <response status="200">
      <header name="Content-Type">application/json</header>
      <body>{"checked_at":"2026-01-31T09:00:00.000Z","id":7,"in_stock":true,"name":"blue mug","price":27}</body>
    </response>
  </case>
  <case uuid="c60a3cab-359e-4efb-815c-33b2df1461aa" type="GET /products/{id}" elapsed-ms="10.6">
    <request method="GET" path="/products/8"/>
    <response status="200">
      <header name="Content-Type">application/json</header>
      <body>{"checked_at":"2026-01-31T09:00:00.000Z","id":8,"in_stock":true,"name":"blue tray","price":30}</body>
    </response>
  </case>
  <case uuid="2a9eba0c-df56-4d80-aa75-9159fb7ff337" type="GET /products/{id}" elapsed-ms="10.9">
    <request method="GET" path="/products/9"/>
    <response status="200">
      <header name="Content-Type">application/json</header>
      <body>{"checked_at":"2026-01-31T09:00:00.000Z","id":9,"in_stock":true,"name":"copper kettle","price":33}</body>
    </response>
  </case>
  <case uuid="e049548e-8a0a-4c96-b2ea-6928f6236bf2" type="GET /products/{id}" elapsed-ms="12.0">
    <request method="GET" path="/products/10"/>
    <response status="200">
      <header name="Content-Type">application/json</header>
      <body>{"checked_at":"2026-01-31T09:00:00.000Z","id":10,"in_stock":false,"name":"copper teapot","price":36}</body>
    </response>
  </case>
  <case uuid="f7f35634-f0e3-4d97-ae81-d66d346c6e2b" type="GET /products/{id}" elapsed-ms="12.1">
    <request method="GET" path="/products/11"/>
    <response status="200">
      <header name="Content-Type">application/json</header>
      <body>{"checked_at":"2026-01-31T09:00:00.000Z","id":11,"in_stock":true,"name":"copper mug","price":39}</body>
    </response>
  </case>
  <case uuid="621aef57-e4cc-4132-b710-8e96f770c226" type="GET /products/{id}" elapsed-ms="10.9">
    <request method="GET" path="/products/12"/>
    <response status="200">
      <header name="Content-Type">application/json</header>
      <body>{"checked_at":"2026-01-31T09:00:00.000Z","id":12,"in_stock":true,"name":"copper tray","price":42}</body>
    </response>
  </case>
  <case uuid="ef901b93-2a7c-4880-aa37-53915c76f18a" type="GET /products/{id}" elapsed-ms="10.4">
    <request method="GET" path="/products/13"/>
    <response status="200">
      <header name="Content-Type">application/json</header>
      <body>{"checked_at":"2026-01-31T09:00:00.000Z","id":13,"in_stock":true,"name":"black kettle","price":45}</body>
    </response>
  </case>
  <case uuid="d1412584-4d25-4eb3-94f4-6a6910acff00" type="GET /products/{id}" elapsed-ms="11.8">
    <request method="GET" path="/products/14"/>
    <response status="200">
      <header name="Content-Type">application/json</header>
      <body>{"checked_at":"2026-01-31T09:00:00.000Z","id":14,"in_stock":true,"name":"black teapot","price":48}</body>
    </response>
  </case>
  <case uuid="b52a43ab-ad8d-494a-9892-139600ddb74d" type="GET /products/{id}" elapsed-ms="11.0">
    <request method="GET" path="/products/15"/>
    <response status="200">
      <header name="Content-Type">application/json</header>
      <body>{"checked_at":"2026-01-31T09:00:00.000Z","id":15,"in_stock":false,"name":"black mug","price":51}</body>
    </response>
  </case>
  <case uuid="4e5a3a26-d18a-469a-9af8-4e6b4f596727" type="GET /products/{id}" elapsed-ms="11.4">
    <request method="GET" path="/products/16"/>
    <response status="200">
      <header name="Content-Type">application/json</header>
      <body>{"checked_at":"2026-01-31T09:00:00.000Z","id":16,"in_stock":true,"name":"black tray","price":54}</body>
    </response>
  </case>
  <case uuid="78f845f5-7b31-40df-af4d-4c8650d7d13f" type="GET /products/{id}" elapsed-ms="12.1">
    <request method="GET" path="/products/99"/>
    <response status="404">
      <header name="Content-Type">application/json</header>
      <body>{"error":"no such product"}</body>
    </response>
  </case>
  <case uuid="f06313ff-f9a0-4fe8-8195-21fe0e979cf3" type="GET /offers" elapsed-ms="18.1">
    <request method="GET" path="/offers"/>
    <response status="200">
      <header name="Content-Type">application/json</header>
      <body>{"offers":["mug","kettle","tray","teapot"]}</body>
    </response>
  </case>
  <case uuid="677fd139-d84a-4d3a-9b8e-8fb2bff29101" type="POST /coupons" elapsed-ms="22.1">
    <request method="POST" path="/coupons">
      <header name="Authorization">Bearer {{ token }}</header>
    </request>
    <response status="201">
      <header name="Content-Type">application/json</header>
      <body>{"code":"{{ code }}"}</body>
    </response>
    <link name="code" json="$.code"/>
  </case>
  <case uuid="60597bdc-5dbe-4409-ab38-4309c9a937a6" type="GET /coupons/{id}" elapsed-ms="11.7">
    <request method="GET" path="/coupons/{{ code }}"/>
    <response status="200">
      <header name="Content-Type">application/json</header>
      <body>{"code":"{{ code }}","percent":10}</body>
    </response>
  </case>
</script>
