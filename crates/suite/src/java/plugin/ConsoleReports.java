package testrig;

import java.io.File;
import java.io.StringReader;
import java.math.BigDecimal;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import javax.xml.parsers.DocumentBuilderFactory;
import javax.xml.transform.TransformerFactory;
import javax.xml.transform.dom.DOMSource;
import javax.xml.transform.stream.StreamResult;
import org.w3c.dom.Document;
import org.w3c.dom.Element;
import org.w3c.dom.Node;
import org.w3c.dom.NodeList;
import org.xml.sax.InputSource;

/** The controller of a console launcher with `--reports-dir`. It merges the reports of all classes. */
public final class ConsoleReports {
    private static final String[] TOTALS = {"tests", "skipped", "failures", "errors", "time"};
    private static final String ONE_CASE =
            "<testsuite name='JUnit' tests='1' skipped='0' failures='0' errors='0' time='0'><testcase time='0'/></testsuite>";

    private ConsoleReports() {}

    public static void main(String[] arguments) throws Exception {
        Link.say("started", new Json());
        Gathered gathered = new Gathered(Link.hear().object("conclude"));
        TreeMap<String, Document> reports = new TreeMap<>();
        for (String test : gathered.tests()) {
            String file = "TEST-junit-jupiter.xml";
            // A process that has died leaves its cases, but no report.
            List<Json> unreported = new ArrayList<>();
            int reported = 0;
            for (Json entry : gathered.entries(test)) {
                if (entry.containsKey("resumes")) reported = unreported.size();
                if (entry.containsKey("id")) unreported.add(entry);
                if (!entry.containsKey("report")) continue;
                unreported.subList(reported, unreported.size()).clear();
                file = entry.text("report");
                reports.merge(file, parse(entry.text("xml")), ConsoleReports::merge);
            }
            for (Json entry : unreported) reports.merge(file, reportOf(test, entry), ConsoleReports::merge);
        }
        File folder = new File(System.getenv("TESTRIG_REPORTS"));
        Files.createDirectories(folder.toPath());
        for (Map.Entry<String, Document> report : reports.entrySet()) {
            StreamResult file = new StreamResult(new File(folder, report.getKey()));
            TransformerFactory.newInstance().newTransformer().transform(new DOMSource(report.getValue()), file);
        }
        Link.say("expected", 0);
    }

    private static Document parse(String xml) throws Exception {
        return DocumentBuilderFactory.newInstance().newDocumentBuilder().parse(new InputSource(new StringReader(legal(xml))));
    }

    /** Some versions of JUnit write characters that XML does not allow. */
    private static String legal(String text) {
        return text.replaceAll("[\\x00-\\x08\\x0b\\x0c\\x0e-\\x1f\\ufffe\\uffff]", "?");
    }

    /** The report of one case, or of one crash. */
    private static Document reportOf(String test, Json entry) throws Exception {
        Document report = parse(ONE_CASE);
        Element suite = report.getDocumentElement(), testcase = (Element) suite.getFirstChild();
        testcase.setAttribute("classname", legal(test));
        testcase.setAttribute("name", legal(entry.get("id") == null ? test : entry.text("id").replace(test + "::", "")));
        if ("passed".equals(entry.get("outcome"))) return report;
        boolean isSkipped = "skipped".equals(entry.get("outcome"));
        suite.setAttribute(isSkipped ? "skipped" : "errors", "1");
        Node reason = testcase.appendChild(report.createElement(isSkipped ? "skipped" : "error"));
        reason.setTextContent(legal(entry.text(entry.containsKey("error") ? "error" : isSkipped ? "message" : "output")));
        return report;
    }

    private static Document merge(Document whole, Document part) {
        Element suite = whole.getDocumentElement(), more = part.getDocumentElement();
        for (String name : TOTALS) {
            suite.setAttribute(name, total(suite, name).add(total(more, name)).toPlainString());
        }
        // The suite's own output comes after its cases.
        Node end = suite.getLastChild();
        while (end != null && !end.getNodeName().matches("testcase|properties")) end = end.getPreviousSibling();
        end = end == null ? suite.getFirstChild() : end.getNextSibling();
        NodeList cases = more.getElementsByTagName("testcase");
        for (int at = 0, count = cases.getLength(); at < count; at++) {
            suite.insertBefore(whole.createTextNode("\n"), end);
            suite.insertBefore(whole.importNode(cases.item(at), true), end);
        }
        return whole;
    }

    private static BigDecimal total(Element suite, String name) {
        return new BigDecimal(suite.getAttribute(name).replace(",", ""));
    }
}
